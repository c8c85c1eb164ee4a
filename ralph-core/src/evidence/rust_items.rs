//! Rust's inline tests, item by item, so that the code beside them can still be written.

use std::ops::Range;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Attribute, Item};

use super::tokens::TestBlock;

/// The test code of one file.
#[derive(Default)]
pub struct InlineTests {
    /// Each test and helper.
    pub items: Vec<TestBlock>,
    /// The words of their imports.
    pub imports: Vec<String>,
    /// The outermost test items, by name and place in the source.
    regions: Vec<(String, Range<usize>)>,
}

impl InlineTests {
    /// `None` if `source` is not Rust. With `all`, the whole file is test code.
    pub fn of(source: &str, all: bool) -> Option<Self> {
        if !all && !source.contains("test") {
            return Some(Self::default());
        }
        let parse = || {
            let bom = source.len() - source.trim_start_matches('\u{feff}').len();
            let file: syn::File = syn::parse_str(&source[bom..]).ok()?;
            let mut tests = Self::default();
            let switches = file
                .attrs
                .iter()
                .filter(|attribute| all && attribute.path().is_ident("cfg"));
            tests.items.extend(
                switches.map(|attribute| block(String::new(), attribute.to_token_stream())),
            );
            tests.walk(&file.items, all);
            tests
                .regions
                .iter_mut()
                .for_each(|(_, range)| *range = range.start + bom..range.end + bom);
            Some(tests)
        };
        // The parser recurses, and keeps each source for as long as its thread lives.
        std::thread::scope(|scope| {
            std::thread::Builder::new()
                .stack_size(256 << 20)
                .spawn_scoped(scope, parse)
                .ok()?
                .join()
                .ok()?
        })
    }

    fn walk(&mut self, items: &[Item], inside: bool) {
        for item in items {
            let (attributes, name) = describe(item);
            let is_test = inside || attributes.iter().any(marks_test);
            if is_test && !inside {
                self.regions.push((name.clone(), item.span().byte_range()));
            }
            match item {
                Item::Mod(syn::ItemMod {
                    content: Some((_, inner)),
                    ..
                }) => {
                    let header = attributes.iter().flat_map(ToTokens::to_token_stream);
                    self.items
                        .extend(is_test.then(|| block(String::new(), header.collect())));
                    self.walk(inner, is_test);
                }
                Item::Use(_) if is_test => {
                    let import = item.to_token_stream().to_string();
                    self.imports.extend(
                        import
                            .split(|c: char| !c.is_alphanumeric() && c != '_')
                            .map(String::from),
                    );
                }
                Item::Fn(_) if is_test && attributes.iter().any(is_test_attribute) => {
                    self.items.push(block(name, item.to_token_stream()))
                }
                _ => self
                    .items
                    .extend(is_test.then(|| block(String::new(), item.to_token_stream()))),
            }
        }
    }

    /// `source`, which these tests were read from, with the test code of `original` in their place.
    pub fn replaced_in(&self, source: &str, original: &Self, original_source: &str) -> String {
        let mut kept: Vec<_> = original.regions.iter().collect();
        let (mut restored, mut copied) = (String::new(), 0);
        for (name, range) in &self.regions {
            restored += &source[copied..range.start];
            copied = range.end;
            if let Some(at) = kept.iter().position(|(own, _)| own == name) {
                restored += &original_source[kept.remove(at).1.clone()];
            }
        }
        restored += &source[copied..];
        kept.iter().fold(restored, |text, (_, range)| {
            format!("{text}\n{}\n", &original_source[range.clone()])
        })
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

fn is_test_attribute(attribute: &Attribute) -> bool {
    let name = attribute
        .path()
        .segments
        .last()
        .map(|segment| segment.ident.to_string());
    name.is_some_and(|name| name.ends_with("test") || name == "test_case")
}

fn marks_test(attribute: &Attribute) -> bool {
    let condition = attribute
        .meta
        .to_token_stream()
        .to_string()
        .replace(' ', "");
    is_test_attribute(attribute)
        || crate::regex!(r"^cfg\((test\)|all\((.*,)?test[,)])").is_match(&condition)
}

fn block(name: String, stream: TokenStream) -> TestBlock {
    let mut tokens = vec![];
    flatten(stream, &mut tokens);
    TestBlock { name, tokens }
}

fn flatten(stream: TokenStream, tokens: &mut Vec<String>) {
    for tree in stream {
        let TokenTree::Group(group) = tree else {
            tokens.push(tree.to_string());
            continue;
        };
        tokens.push(format!("{:?}", group.delimiter()));
        flatten(group.stream(), tokens);
        tokens.pop_if(|last| last == ",");
        tokens.push("End".into());
    }
}
