//! Rust's inline tests, so that they can be taken from one commit and the code beside them from
//! another.

use std::ops::Range;

use syn::spanned::Spanned;
use syn::{Attribute, Item, Meta};

use crate::regex;

/// The test code of one file.
#[derive(Default)]
pub struct InlineTests<'a> {
    source: &'a str,
    /// The outermost test items, by name and place in the source.
    regions: Vec<(String, Range<usize>)>,
    /// The names of its test functions.
    pub names: Vec<String>,
}

impl<'a> InlineTests<'a> {
    /// `None` if `source` is not Rust.
    pub fn of(source: &'a str) -> Option<Self> {
        let source = source.trim_start_matches('\u{feff}');
        let mut tests = Self {
            source,
            ..Self::default()
        };
        if !source.contains("test") {
            return Some(tests);
        }
        let parse = move || {
            let file: syn::File = syn::parse_str(source).ok()?;
            tests.walk(&file.items, false);
            Some(tests)
        };
        // The parser recurses, and keeps each source for as long as its thread lives.
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(256 << 20);
            thread.spawn_scoped(scope, parse).ok()?.join().ok()?
        })
    }

    fn walk(&mut self, items: &[Item], is_inside_tests: bool) {
        for item in items {
            let (attributes, name) = describe(item);
            let is_test_code = is_inside_tests || attributes.iter().any(marks_test_code);
            if is_test_code && !is_inside_tests {
                self.regions.push((name.clone(), item.span().byte_range()));
            }
            match item {
                Item::Mod(syn::ItemMod {
                    content: Some((_, inner)),
                    ..
                }) => self.walk(inner, is_test_code),
                Item::Fn(_) if attributes.iter().any(marks_test) => self.names.push(name),
                _ => {}
            }
        }
    }

    /// The text of each test item.
    pub fn test_code(&self) -> Vec<&'a str> {
        let regions = self.regions.iter();
        regions
            .map(|(_, range)| &self.source[range.clone()])
            .collect()
    }

    /// Whether these bytes of the source are all test code.
    pub fn holds(&self, bytes: &Range<usize>) -> bool {
        let mut regions = self.regions.iter();
        regions.any(|(_, region)| region.start <= bytes.start && bytes.end <= region.end)
    }

    /// The file with the test code of `other` in place of its own.
    pub fn with_tests_of(&self, other: &InlineTests) -> String {
        let mut unplaced: Vec<_> = other.regions.iter().collect();
        let mut text = String::new();
        let mut copied = 0;
        for (name, range) in &self.regions {
            text += &self.source[copied..range.start];
            copied = range.end;
            if let Some(at) = unplaced.iter().position(|(own, _)| own == name) {
                text += &other.source[unplaced.remove(at).1.clone()];
            }
        }
        text += &self.source[copied..];
        for (_, range) in unplaced {
            text += &format!("\n{}\n", &other.source[range.clone()]);
        }
        text
    }
}

fn describe(item: &Item) -> (&[Attribute], String) {
    match item {
        Item::Fn(item) => (&item.attrs, item.sig.ident.to_string()),
        Item::Mod(item) => (&item.attrs, item.ident.to_string()),
        Item::Const(syn::ItemConst { attrs, .. })
        | Item::Enum(syn::ItemEnum { attrs, .. })
        | Item::Impl(syn::ItemImpl { attrs, .. })
        | Item::Macro(syn::ItemMacro { attrs, .. })
        | Item::Static(syn::ItemStatic { attrs, .. })
        | Item::Struct(syn::ItemStruct { attrs, .. })
        | Item::Use(syn::ItemUse { attrs, .. }) => (attrs, String::new()),
        _ => (&[], String::new()),
    }
}

fn marks_test(attribute: &Attribute) -> bool {
    let last = attribute.path().segments.last();
    let name = last.map(|segment| segment.ident.to_string());
    name.is_some_and(|name| name.ends_with("test") || name == "test_case")
}

fn marks_test_code(attribute: &Attribute) -> bool {
    match &attribute.meta {
        Meta::List(list) if list.path.is_ident("cfg") => {
            let condition = list.tokens.to_string().replace(' ', "");
            regex!(r"^(test$|all\((.*,)?test[,)])").is_match(&condition)
        }
        _ => marks_test(attribute),
    }
}
