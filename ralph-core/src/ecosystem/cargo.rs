//! Rust: `cargo test` and nextest.

use std::path::Path;

use super::home::{Download, Home, Seed};
use super::interface::{CheckStep, Commands, Ecosystem, HELPERS, Helper, JudgePart, Pick, Places};
use super::launchers::{invocation, quoted};
use super::packages::{from_toml, listed_under};
use super::rust_items::InlineTests;
use super::variable::Variable;
use crate::ids::ProjectPath;
use crate::regex;
use crate::tree::ProjectFiles;

const MANIFEST: &str = "Cargo.toml";

/// The keys of the manifest that choose the tests or set the lints.
const CHECK_KEYS: &[&str] = &[
    "/lints",
    "/workspace/lints",
    "/workspace/default-members",
    "/package/autotests",
    "/lib/test",
    "/lib/doctest",
    "/lib/harness",
];

const SETTINGS_FILES: &[&str] = &[
    ".cargo/config",
    ".cargo/config.toml",
    ".config/nextest.toml",
    "clippy.toml",
    ".clippy.toml",
    "rustfmt.toml",
    ".rustfmt.toml",
];

const TARGET: &str = "/target/*";

const STAND_IN: Helper = Helper {
    name: "cargo",
    text: include_str!("helpers/cargo.sh"),
};

const HOME: Home = Home {
    toolchains: &[".rustup", ".cargo/bin"],
    caches: &[".cargo/registry", ".cargo/git"],
    cache_locks: &[".cargo/.package-cache", ".cargo/.package-cache-mutate"],
    seeds: &[
        Seed::archives(MANIFEST, ".cargo/registry/cache"),
        Seed::index(MANIFEST, ".cargo/registry/index"),
        Seed::index(MANIFEST, ".cargo/git/db"),
    ],
    settings: &[".cargo/config.toml", ".cargo/config"],
    logins: &[".cargo/credentials.toml", ".cargo/credentials"],
    at_one_path: &[("CARGO_HOME", ".cargo")],
    moved_by: &[("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")],
    variables: &[
        "CARGO_*",
        "RUST_*",
        "RUSTC*",
        "RUSTDOC*",
        "RUSTFLAGS",
        "RUSTUP_*",
    ],
};

pub struct Cargo;

impl Ecosystem for Cargo {
    fn places(&self) -> Places {
        Places {
            manifests: &[MANIFEST],
            home: HOME,
            kept: &[TARGET],
            portable: &[TARGET],
            generated: &["/target/", "*.snap.new"],
            ..Places::default()
        }
    }

    fn detect(&self, files: &dyn ProjectFiles) -> Commands {
        if files.has(MANIFEST) {
            Commands::check("cargo test --workspace")
        } else {
            Commands::default()
        }
    }

    fn download(&self, files: &dyn ProjectFiles) -> Option<Download> {
        files.has(MANIFEST).then(|| Download {
            command: "cargo fetch".into(),
            steered_by: &[".cargo", "rust-toolchain", "rust-toolchain.toml"],
            then: vec![],
        })
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        path.file_name() == MANIFEST
    }

    fn relock(&self, path: &ProjectPath) -> Option<&'static str> {
        (path.file_name() == "Cargo.lock").then_some("cargo update --workspace")
    }

    fn dependencies(&self, path: &ProjectPath, text: &str) -> Option<Vec<String>> {
        let manifest = from_toml(text).filter(|_| path.file_name() == "Cargo.toml")?;
        Some(listed_under(
            &manifest,
            regex!("^(dev-|build-)?dependencies$"),
        ))
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        match path.file_name() {
            MANIFEST => Some(JudgePart::Keys(CHECK_KEYS)),
            "tests.rs" => Some(JudgePart::Tests),
            name if name.ends_with(".rs") => Some(JudgePart::InlineTests),
            _ if SETTINGS_FILES.iter().any(|file| path.ends_with_path(file)) => {
                Some(JudgePart::Check)
            }
            _ => None,
        }
    }

    fn is_test_module(&self, path: &ProjectPath, files: &dyn ProjectFiles) -> bool {
        path.ends_with(".rs") && !test_names(path, files).is_empty()
    }

    /// Worktrees that share a target folder can pass a failing test with each other's binary.
    fn worktree_variables(&self, project: &Path, _files: &dyn ProjectFiles) -> Vec<Variable> {
        let target = project.join("target").to_string_lossy().into_owned();
        vec![
            Variable::Set("CARGO_TARGET_DIR", target.clone()),
            Variable::Set("CARGO_BUILD_BUILD_DIR", target),
        ]
    }

    fn instrument(&self, step: &mut CheckStep<'_>) {
        let runner = regex!(r"\bcargo( \+\S+)? (test|nextest run)\b");
        let found = runner.find(invocation(&step.command));
        if step.files.has(MANIFEST) {
            step.variables.extend([
                Variable::Set("CARGO_TERM_QUIET", "false".into()),
                Variable::Set("CARGO_TERM_VERBOSE", "false".into()),
                Variable::Remove("RUST_TEST_NOCAPTURE"),
            ]);
        }
        if found.is_none_or(|found| found.start() != 0) {
            if step.files.has(MANIFEST) {
                let helpers = Path::new(step.reports).join(HELPERS);
                step.variables
                    .push(Variable::PrependFolders("PATH", vec![helpers]));
                step.helpers.push(STAND_IN);
            }
            return;
        }
        if !step.command.contains("--no-run") {
            step.is_runner = true;
        }
        let flags = if step.command.contains("nextest") {
            "--no-fail-fast --status-level skip"
        } else {
            "--no-fail-fast"
        };
        let unwanted =
            regex!(r" (-q|--quiet|-vv?|--verbose|--no-fail-fast|--nocapture|--no-capture)\b");
        let plain = unwanted.replace_all(&step.command, "");
        step.command = runner
            .replace(&plain, format!("${{0}} {flags}"))
            .into_owned();

        match (step.pick, step.picked_modules(self)) {
            (_, Some(modules)) if modules.is_empty() => step.skip(),
            (_, Some(modules)) => {
                let names = modules.iter().flat_map(|path| test_names(path, step.files));
                let filters: Vec<String> = names.map(|name| quoted(&name)).collect();
                add_filters(step, &filters);
            }
            (Pick::Except(tests), None) => {
                // rustdoc splits its filters at spaces, so only the first word can be given.
                let names = tests
                    .iter()
                    .filter_map(|test| test.name().split(' ').next());
                let filters: Vec<String> = names
                    .map(|name| format!("--skip {}", quoted(name)))
                    .collect();
                add_filters(step, &filters);
            }
            _ => {}
        }
    }
}

fn test_names(path: &ProjectPath, files: &dyn ProjectFiles) -> Vec<String> {
    let source = files.read(path);
    let tests = source.as_deref().and_then(InlineTests::of);
    tests.map_or_else(Vec::new, |tests| tests.names)
}

/// Filters go after cargo's own arguments.
fn add_filters(step: &mut CheckStep<'_>, filters: &[String]) {
    let has_separator = step.command.split_whitespace().any(|word| word == "--");
    let separator = if has_separator { "" } else { "-- " };
    step.add_flags(&format!("{separator}{}", filters.join(" ")));
}
