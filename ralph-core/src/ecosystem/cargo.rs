//! Rust: `cargo test` and nextest.

use std::path::Path;

use super::interface::{
    CheckSettings, CheckStep, Commands, DownloadCache, Ecosystem, Places, Variable,
};
use super::settings_text::toml_values;
use crate::ids::ProjectPath;
use crate::regex;
use crate::scripts::definitions::Definitions;
use crate::scripts::words::invocation;
use crate::tree::{Change, ProjectFiles};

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

pub struct Cargo;

impl Ecosystem for Cargo {
    fn places(&self) -> Places {
        Places {
            manifests: &[MANIFEST],
            download_caches: &[DownloadCache {
                tool: "cargo",
                folders: &["$CARGO_HOME/registry", "$CARGO_HOME/git"],
            }],
            home_variables: &["CARGO_HOME", "RUSTUP_HOME"],
            credentials: &[".cargo/credentials", ".cargo/credentials.toml"],
            kept: &["/target"],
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

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        path.file_name() == MANIFEST
    }

    fn is_test_file(&self, path: &ProjectPath) -> bool {
        path.file_name() == "tests.rs"
    }

    fn check_settings(&self, path: &ProjectPath) -> Option<CheckSettings> {
        if path.file_name() == MANIFEST {
            Some(CheckSettings::Partly)
        } else if SETTINGS_FILES.iter().any(|file| path.ends_with_path(file)) {
            Some(CheckSettings::Wholly)
        } else {
            None
        }
    }

    fn weakens_checks(&self, change: &Change, _checks: &Definitions) -> bool {
        // A new package takes no check away, and one that is gone is missed by its tests.
        change.path.file_name() == MANIFEST
            && change.is_edit()
            && change.differs_in(|text| toml_values(text, CHECK_KEYS))
    }

    /// Worktrees that share a target folder can pass a failing test with each other's binary.
    fn worktree_variables(&self, project: &Path, files: &dyn ProjectFiles) -> Vec<Variable> {
        let target = if files.has(MANIFEST) {
            project.join("target").to_string_lossy().into_owned()
        } else {
            "target".to_owned()
        };
        vec![
            Variable::Set("CARGO_TARGET_DIR", target.clone()),
            Variable::Set("CARGO_BUILD_BUILD_DIR", target),
        ]
    }

    fn output_variables(&self) -> Vec<Variable> {
        vec![
            Variable::Set("CARGO_TERM_COLOR", "never".into()),
            Variable::Set("CARGO_TERM_QUIET", "false".into()),
            Variable::Set("CARGO_TERM_VERBOSE", "false".into()),
            Variable::Remove("RUST_TEST_NOCAPTURE"),
        ]
    }

    fn ask_for_report(&self, step: &mut CheckStep<'_>) {
        let runner = regex!(r"\bcargo( \+\S+)? (test|nextest run)\b");
        let found = runner.find(invocation(&step.command));
        if found.is_none_or(|found| found.start() != 0) {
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
        let unwanted = regex!(r" (-q|--quiet|--no-fail-fast|--nocapture|--no-capture)\b");
        let plain = unwanted.replace_all(&step.command, "");
        step.command = runner
            .replace(&plain, format!("${{0}} {flags}"))
            .into_owned();
    }
}
