//! Keeps the imports of each crate pointing one way.
//!
//! A file imports another if it names anything by a path through that file's module. A `mod` line
//! alone is no import, but a `pub use` is.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};

/// In each crate, a module imports only from those listed before it.
const CORE: &[&str] = &[
    "text",
    "diagnostic",
    "files",
    "usage",
    "prompts",
    "ids",
    "tree",
    "services",
    "checklist",
    "commit_message",
    "results",
    "ecosystem",
    "checks",
    "evidence",
];
const EXEC: &[&str] = &[
    "error",
    "model",
    "machine",
    "os",
    "git",
    "store",
    "agent",
    "source",
    "workspace",
    "checks",
    "runner",
    "branch",
    "notify",
    "supervisor",
    "ops",
    "run",
    "forge",
    "unattended",
];

/// A module's path within its crate. The crate's root is the empty path.
type Module = Vec<String>;
/// For each file's module, those that it imports.
type Imports = BTreeMap<Module, BTreeSet<Module>>;

#[test]
fn no_files_import_each_other_in_a_circle() {
    for name in ["ralph-core", "ralph-plan", "ralph-exec", "ralph-cli"] {
        assert_eq!(find_circle(&imports(&sources(name))), None, "in {name}");
    }
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    for (name, order) in [("ralph-core", CORE), ("ralph-exec", EXEC)] {
        let backward = backward_imports(&imports(&sources(name)), order);
        assert_eq!(backward, [""; 0], "in {name}");
    }
}

#[test]
fn the_machine_imports_only_the_model() {
    for (file, imported) in imports(&sources("ralph-exec")) {
        if file.first().is_some_and(|top| top == "machine") {
            for other in imported {
                let top = other.first().map(String::as_str);
                assert!(
                    matches!(top, Some("machine" | "model")),
                    "{file:?} imports {other:?}"
                );
            }
        }
    }
}

#[test]
fn these_checks_see_each_way_of_importing() {
    for (second, is_import) in [
        ("use crate::first::A;", true),
        ("use super::{first::{self, A}};", true),
        ("use crate::first::*;", true),
        ("fn f() { crate::first::g() }", true),
        ("fn f() { vec![crate::first::A]; }", true),
        ("mod tests { use super::super::first::A; }", true),
        ("mod tests { use super::*; }", false),
        ("/// See [`crate::first`].\nuse std::first;", false),
    ] {
        let sources = BTreeMap::from([
            (vec![], "mod first; mod second;".to_owned()),
            (vec!["first".to_owned()], "use crate::second::B;".to_owned()),
            (vec!["second".to_owned()], second.to_owned()),
        ]);
        let mut imports = imports(&sources);
        assert_eq!(find_circle(&imports).is_some(), is_import, "{second}");

        // With only the second file's imports left, one of the two orders is broken by them.
        imports.retain(|file, _| file == &["second"]);
        let backward = backward_imports(&imports, &["second", "first"]);
        assert_eq!(!backward.is_empty(), is_import, "{second}");
    }
}

fn sources(crate_name: &str) -> BTreeMap<Module, String> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut sources = BTreeMap::new();
    read_folder(&workspace.join(crate_name).join("src"), &[], &mut sources);
    assert!(sources.len() > 5, "{crate_name} was not found");
    sources
}

fn read_folder(folder: &Path, module: &[String], sources: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let mut inner = module.to_vec();
        if !matches!(stem, "mod" | "lib" | "main") {
            inner.push(stem.into());
        }
        if path.is_dir() {
            read_folder(&path, &inner, sources);
        } else if path.extension().is_some_and(|end| end == "rs") {
            sources.insert(inner, fs::read_to_string(&path).unwrap());
        }
    }
}

fn imports(sources: &BTreeMap<Module, String>) -> Imports {
    let mut imports = Imports::new();
    for (file, source) in sources {
        let mut paths = Paths {
            module: file.clone(),
            found: vec![],
        };
        paths.visit_file(&syn::parse_file(source).unwrap());

        let mut imported = BTreeSet::new();
        for NamedPath { from, segments } in paths.found {
            imported.extend(file_of(from, &segments, sources));
        }
        imported.remove(file);
        imports.insert(file.clone(), imported);
    }
    imports
}

/// The file that a path leads into, unless it leads out of the crate.
fn file_of(
    mut module: Module,
    segments: &[String],
    sources: &BTreeMap<Module, String>,
) -> Option<Module> {
    // Rust puts every exported macro at the crate's root, wherever it is written.
    if segments == ["crate", "regex"] {
        return None;
    }
    let mut is_in_crate = false;
    for segment in segments {
        match segment.as_str() {
            "crate" => module.clear(),
            "super" => {
                module.pop();
            }
            "self" => {}
            name => {
                module.push(name.into());
                if !sources.contains_key(&module) {
                    break;
                }
            }
        }
        is_in_crate = true;
    }
    while !sources.contains_key(&module) {
        module.pop();
    }
    is_in_crate.then_some(module)
}

struct NamedPath {
    /// The module in which it is written, which may be one within a file.
    from: Module,
    segments: Vec<String>,
}

/// Collects the paths of one file.
struct Paths {
    module: Module,
    found: Vec<NamedPath>,
}

impl Paths {
    fn add(&mut self, segments: Vec<String>) {
        let from = self.module.clone();
        self.found.push(NamedPath { from, segments });
    }

    fn add_use(&mut self, mut segments: Vec<String>, tree: &syn::UseTree) {
        match tree {
            syn::UseTree::Path(path) => {
                segments.push(path.ident.to_string());
                self.add_use(segments, &path.tree);
            }
            syn::UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use(segments.clone(), item);
                }
            }
            syn::UseTree::Name(syn::UseName { ident })
            | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                segments.push(ident.to_string());
                self.add(segments);
            }
            syn::UseTree::Glob(_) => self.add(segments),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.module.push(item.ident.to_string());
        visit::visit_item_mod(self, item);
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(vec![], &item.tree);
    }

    /// `pub(super)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            let segments = path.segments.iter();
            self.add(segments.map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    /// A macro's arguments are not parsed, so their paths are found in their text.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(" :: ", "::");
        for word in text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':') {
            if word.contains("::") {
                self.add(word.split("::").map(String::from).collect());
            }
        }
        visit::visit_macro(self, call);
    }
}

/// The files of one circle of imports, if there is any.
fn find_circle(imports: &Imports) -> Option<Vec<String>> {
    // A file that imports none of the others that are left is in no circle.
    let mut left: BTreeSet<&Module> = imports.keys().collect();
    let next_of = |file: &Module, left: &BTreeSet<&Module>| {
        imports[file].iter().find(|other| left.contains(other))
    };
    while let Some(&leaf) = left.iter().find(|file| next_of(file, &left).is_none()) {
        left.remove(leaf);
    }

    let mut walk = vec![*left.first()?];
    loop {
        let next = next_of(walk.last()?, &left)?;
        if let Some(start) = walk.iter().position(|file| *file == next) {
            return Some(walk[start..].iter().map(|file| file.join("::")).collect());
        }
        walk.push(next);
    }
}

/// The root sits above every module, so importing from it is backward too.
fn backward_imports(imports: &Imports, order: &[&str]) -> Vec<String> {
    let rank = |module: &Module| match module.first() {
        Some(top) => {
            let position = order.iter().position(|name| name == top);
            position.unwrap_or_else(|| panic!("`{top}` has no place in the order"))
        }
        None => usize::MAX,
    };
    let mut backward = vec![];
    for (file, imported) in imports {
        for other in imported.iter().filter(|other| rank(other) > rank(file)) {
            backward.push(format!("{} imports {}", file.join("::"), other.join("::")));
        }
    }
    backward
}
