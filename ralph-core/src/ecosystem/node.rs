//! JavaScript and TypeScript: npm, pnpm, yarn and bun, with vitest, jest or `node --test`.

use serde_json::Value;

use super::interface::{
    CheckSettings, CheckStep, Commands, DownloadCache, Ecosystem, Places, Variable,
};
use super::settings_text::matches;
use crate::ids::ProjectPath;
use crate::regex;
use crate::scripts::definitions::Definitions;
use crate::scripts::words::{invocation, package_scripts};
use crate::tree::{Change, ProjectFiles};

const MANIFEST: &str = "package.json";

/// The keys of the manifest that hold a runner's or a linter's settings.
const CHECK_KEYS: &[&str] = &[
    "jest",
    "mocha",
    "ava",
    "c8",
    "nyc",
    "eslintConfig",
    "prettier",
];

pub struct Node;

impl Ecosystem for Node {
    fn places(&self) -> Places {
        Places {
            manifests: &[MANIFEST],
            download_caches: &[
                DownloadCache {
                    tool: "npm",
                    folders: &[".npm"],
                },
                DownloadCache {
                    tool: "pnpm",
                    folders: &[".local/share/pnpm/store", ".cache/pnpm"],
                },
                DownloadCache {
                    tool: "yarn",
                    folders: &[".cache/yarn", ".yarn/berry"],
                },
                DownloadCache {
                    tool: "bun",
                    folders: &[".bun/install/cache"],
                },
            ],
            registry_logins: &[".npmrc"],
            kept: &["node_modules"],
            generated: &["node_modules"],
            ..Places::default()
        }
    }

    fn detect(&self, files: &dyn ProjectFiles) -> Commands {
        let mut commands = Commands::default();
        let Some(package) = files.read(MANIFEST) else {
            return commands;
        };
        let manager = PackageManager::of(files);
        let scripts = package_scripts(Some(&package));
        // `npm init` writes a script that only says so.
        let is_real = |script: &String| !script.contains("no test specified");
        if scripts.get("test").is_some_and(is_real) {
            commands.checks.push(manager.test.into());
        }
        if regex!(r#"ependencies"\s*:\s*\{\s*"|"workspaces""#).is_match(&package) {
            commands.setup = Some(manager.install.into());
        }
        commands
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        regex!(r"^(package(-lock)?\.json|pnpm-[a-z]+\.yaml|.+\.lockb)$").is_match(path.file_name())
    }

    fn is_test_file(&self, path: &ProjectPath) -> bool {
        let folders = ["__tests__", "__snapshots__", "__fixtures__", "__mocks__"];
        folders.iter().any(|folder| path.is_under(folder))
            || regex!(r"^test\.[cm]?[jt]s$").is_match(path.file_name())
    }

    fn check_settings(&self, path: &ProjectPath) -> Option<CheckSettings> {
        let name = path.file_name();
        let settings = regex!(
            r"(?x) ^( (jest|vitest|eslint|playwright)\.(config|workspace)\.\w+
                | \.(mocharc|eslintrc|prettierrc)(\.\w+)? | \.(eslint|prettier)ignore
                | \.npmrc | biome\.jsonc? )$"
        );
        if name == MANIFEST || is_tsconfig(name) || is_runner_config(name) {
            Some(CheckSettings::Partly)
        } else if settings.is_match(name) {
            Some(CheckSettings::Wholly)
        } else {
            None
        }
    }

    fn weakens_checks(&self, change: &Change, checks: &Definitions) -> bool {
        let name = change.path.file_name();
        // A new package takes no check away, and one that is gone is missed by its tests.
        if name == MANIFEST {
            change.is_edit() && change.differs_in(|text| manifest_checks(text, checks))
        } else if is_tsconfig(name) {
            change.is_edit() && change.differs_in(compiler_strictness)
        } else {
            is_runner_config(name) && change.differs_in(test_selection)
        }
    }

    fn reaches_every_test(&self, change: &Change) -> bool {
        is_runner_config(change.path.file_name())
    }

    fn ask_for_report(&self, step: &mut CheckStep<'_>) {
        if let Some(flags) = report_flags(step) {
            let separator = if needs_separator(step) { " --" } else { "" };
            step.command = format!("{}{separator} {flags} ", step.command.trim_end());
            step.is_runner = true;
        } else if runs_node_test(step.code()) {
            let options = format!(
                "--test-reporter=spec --test-reporter-destination=stdout \
                 --test-reporter=junit --test-reporter-destination={}",
                step.quoted_report("node.xml")
            );
            step.variables
                .push(Variable::AppendOptions("NODE_OPTIONS", options));
            step.is_runner = true;
        }
    }
}

struct PackageManager {
    test: &'static str,
    install: &'static str,
}

impl PackageManager {
    /// The one whose lock file the project has.
    fn of(files: &dyn ProjectFiles) -> Self {
        let (test, install) = if files.has("pnpm-lock.yaml") {
            ("pnpm test", "pnpm install --frozen-lockfile")
        } else if files.has("yarn.lock") {
            ("yarn test", "yarn install --frozen-lockfile")
        } else if files.has("bun.lock") || files.has("bun.lockb") {
            ("bun run test", "bun install --frozen-lockfile")
        } else if files.has("package-lock.json") {
            ("npm test", "npm ci")
        } else {
            ("npm test", "npm install --no-package-lock")
        };
        Self { test, install }
    }
}

fn is_tsconfig(name: &str) -> bool {
    name.starts_with("tsconfig") && name.ends_with(".json")
}

fn is_runner_config(name: &str) -> bool {
    regex!(r"^(vite|vitest|jest)\.config\.[cm]?[jt]s$").is_match(name)
}

/// The scripts that the checks run, and the tools' settings. A manifest that is not valid has none.
fn manifest_checks(text: &str, checks: &Definitions) -> Vec<Value> {
    let package = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or(Value::Null);
    let scripts = checks.package_scripts.iter();
    let scripts = scripts.map(|name| &package["scripts"][name]);
    let settings = CHECK_KEYS.iter().map(|key| &package[key]);
    scripts.chain(settings).cloned().collect()
}

fn compiler_strictness(text: &str) -> Vec<String> {
    let setting = regex!(
        r#""(strict|noImplicit|noUnused|noCheck|noUnchecked|exclude)\w*"\s*:\s*(\[[^\]]*\]|\w+)"#
    );
    matches(setting, text)
}

fn test_selection(text: &str) -> Vec<String> {
    let setting = regex!(
        r"(?x) \b( include | exclude | roots? | projects | passWithNoTests | retry
            | test(Match|Regex|PathIgnorePatterns|NamePattern|Runner|ResultsProcessor)
            | (coverageT|t)hresholds? | dangerously\w+ )
          \s*:\s* ( \[[^\]]*\] | \{[^}]*\} | [^,\n]* )"
    );
    matches(setting, text)
}

/// The flags for vitest or jest. They go at the end of a script, so only its last command counts.
fn report_flags(step: &CheckStep<'_>) -> Option<String> {
    let last = step.code().rsplit("&&").next()?;
    if last.contains(['>', '|']) {
        return None;
    }
    let runner = regex!(r"^(vitest|jest|react-scripts test)(?:\.m?js)?(?: |$)");
    let number = step.number;
    Some(match &runner.captures(invocation(last))?[1] {
        "vitest" => format!(
            r#"--reporter=default --reporter=junit --outputFile.junit="$RALPH_REPORTS/vitest-{number}.xml""#
        ),
        _ => format!(r#"--json --outputFile="$RALPH_REPORTS/jest-{number}.json""#),
    })
}

/// Only npm keeps a script's flags for itself unless `--` comes before them.
fn needs_separator(step: &CheckStep<'_>) -> bool {
    let is_npm = step.command.contains("npm ") && !step.command.contains("pnpm ");
    step.script.is_some() && is_npm && !step.command.contains(" -- ")
}

fn runs_node_test(code: &str) -> bool {
    regex!(r"\b(node|tsx)\b.* --test( |$)").is_match(code) && !code.contains("--test-reporter")
}
