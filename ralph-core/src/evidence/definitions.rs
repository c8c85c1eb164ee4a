//! The files that define the checks, and the changes to them that could weaken one.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::runners::package_script;
use super::{Change, makefile};
use crate::regex;

/// The settings of pytest that choose its tests or excuse their failure.
const PYTEST_KEYS: [&str; 8] = [
    "addopts",
    "testpaths",
    "norecursedirs",
    "python_files",
    "python_classes",
    "python_functions",
    "filterwarnings",
    "xfail_strict",
];

/// What a set of check commands stands on.
#[derive(Clone, Debug, Default)]
pub struct Definitions {
    scripts: BTreeSet<String>,
    package_scripts: BTreeSet<String>,
    make_targets: BTreeSet<String>,
}

impl Definitions {
    /// Follows `checks` and a task's `verify` commands through scripts, `package.json` and the Makefile.
    /// `read` gives a file of the project by path.
    pub fn find(checks: &[String], verify: &[String], mut read: impl FnMut(&str) -> Option<String>) -> Self {
        let mut found = Self::default();
        let mut package: Option<BTreeMap<String, String>> = None;
        // A check runs its own script; a deeper command may just as well run the product, which must stay open.
        let mut pending: Vec<(String, bool)> = checks.iter().map(|check| (check.clone(), true)).collect();
        pending.extend(verify.iter().map(|command| (command.clone(), false)));
        while let Some((commands, is_check)) = pending.pop() {
            let mut folder = String::new();
            for step in commands.split(['\n', ';', '&', '|', '(', ')']).map(str::trim) {
                if let Some(name) = package_script(step) {
                    let scripts =
                        package.get_or_insert_with(|| Self::package_scripts(read("package.json").as_deref()));
                    for name in ["", "pre", "post"].map(|hook| format!("{hook}{name}")) {
                        let script =
                            scripts.get(&name).cloned().filter(|_| !found.package_scripts.contains(&name));
                        pending.extend(script.map(|script| (script, is_check && name.contains("test"))));
                        found.package_scripts.insert(name);
                    }
                } else if let Some(targets) = step.strip_prefix("make ").or(step.strip_prefix("$(MAKE) ")) {
                    let targets = targets
                        .split_whitespace()
                        .map(String::from)
                        .filter(|target| found.make_targets.insert(target.clone()))
                        .collect();
                    let recipes =
                        makefile::recipes(&read(&format!("{folder}Makefile")).unwrap_or_default(), &targets);
                    pending.extend(recipes.into_iter().map(|recipe| (recipe, false)));
                } else if let Some(inner) =
                    step.strip_prefix("cd ").filter(|inner| !inner.contains(['$', '.']))
                {
                    folder = format!("{}/", inner.trim_matches(['"', '\'', '/']));
                }
                for path in scripts_in(step, is_check).map(|path| format!("{folder}{path}")) {
                    if let Some(text) = read(&path).filter(|_| found.scripts.insert(path.clone())) {
                        pending.extend((text.len() < 100_000).then_some((text, false)));
                    }
                }
            }
        }
        found
    }

    /// The `scripts` of a `package.json`.
    pub fn package_scripts(package: Option<&str>) -> BTreeMap<String, String> {
        let package: Value = serde_json::from_str(package.unwrap_or_default().trim_start_matches('\u{feff}'))
            .unwrap_or_default();
        serde_json::from_value(package["scripts"].clone()).unwrap_or_default()
    }

    /// Whether a change to this file needs a look with [`weakened_by`](Self::weakened_by).
    pub fn concerns(&self, path: &str) -> bool {
        self.scripts.contains(path) || is_runner_config(path) || Self::is_manifest(path)
    }

    /// Whether the file mostly holds other things, such as dependencies, besides what defines a check.
    pub fn is_manifest(path: &str) -> bool {
        regex!(r"(^|/)(package\.json|Cargo\.toml|pyproject\.toml|setup\.cfg|Makefile|makefile|tsconfig[^/]*\.json|conftest\.py|pytest\.ini|(vite|vitest|jest)\.config\.[cm]?[jt]s)$").is_match(path)
    }

    /// Whether the file configures a JavaScript runner. Much in it is ordinary, but it can put a fake in the code's place.
    pub fn sets_up_tests(path: &str) -> bool {
        regex!(r"(^|/)(vite|vitest|jest)\.config\.[cm]?[jt]s$").is_match(path)
    }

    /// Whether `change` could let a check pass that would otherwise fail. `new_tests` are the test files just added.
    pub fn weakened_by(&self, change: &Change, new_tests: &[String]) -> bool {
        let (before, after) =
            (change.before.as_deref().unwrap_or_default(), change.after.as_deref().unwrap_or_default());
        let name = change.path.rsplit('/').next().unwrap_or_default();
        let differs = |definition: &dyn Fn(&str) -> Value| definition(before) != definition(after);
        // A new package has checks of its own and takes none away; one that is gone is missed by its tests.
        let is_edit = change.before.is_some() && change.after.is_some();
        match name {
            "package.json" => is_edit && differs(&|text| self.package_definition(text)),
            "Cargo.toml" | "pyproject.toml" => is_edit && differs(&toml_definition),
            "Makefile" | "makefile" if change.before.is_some() => {
                makefile::weakens(before, after, &self.make_targets)
            }
            "Makefile" | "makefile" => name == "makefile" && !self.make_targets.is_empty(),
            "conftest.py" => differs(&|text| {
                matches(
                    regex!(
                        r"(?m)^(def pytest_(runtest|collect|ignore|pyfunc|report|sessionfinish|cmdline).*(\n([ \t].*)?)*|collect_ignore.*)"
                    ),
                    text,
                )
            }),
            "setup.cfg" => differs(&|text| {
                matches(regex!(r"(?m)^\[(tool:pytest|flake8|mypy|coverage).*(\n[^\[].*|\n$)*"), text)
            }),
            _ if name.starts_with("tsconfig") => {
                is_edit
                    && differs(&|text| {
                        matches(
                            regex!(
                                r#""(strict|noImplicit|noUnused|noCheck|noUnchecked|exclude)\w*"\s*:\s*(\[[^\]]*\]|\w+)"#
                            ),
                            text,
                        )
                    })
            }
            "pytest.ini" => {
                change.before.is_none()
                    || differs(&|text| {
                        let settings = regex!(r"(?m)^\w+\s*[=:].*(\r?\n[ \t].*)*")
                            .find_iter(text)
                            .map(|setting| setting.as_str());
                        settings
                            .filter(|setting| PYTEST_KEYS.iter().any(|key| setting.starts_with(key)))
                            .collect()
                    })
            }
            _ if Self::sets_up_tests(&change.path) => differs(&|text| {
                matches(
                    regex!(
                        r"\b(include|exclude|roots?|projects|test(Match|Regex|PathIgnorePatterns|NamePattern|Runner|ResultsProcessor)|passWithNoTests|retry|(coverageT|t)hresholds?|dangerously\w+)\s*:\s*(\[[^\]]*\]|\{[^}]*\}|[^,\n]*)"
                    ),
                    text,
                )
            }),
            _ if self.scripts.contains(&change.path) => !only_lists_new_tests(before, after, new_tests),
            _ => is_runner_config(&change.path),
        }
    }

    fn package_definition(&self, text: &str) -> Value {
        let package: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        let scripts = self.package_scripts.iter().map(|name| &package["scripts"][name]);
        scripts
            .chain(["jest", "mocha", "ava", "c8", "nyc", "eslintConfig", "prettier"].map(|key| &package[key]))
            .cloned()
            .collect()
    }
}

fn toml_definition(text: &str) -> Value {
    let manifest: Value = toml::from_str(text).unwrap_or_default();
    let tables = "/lints /workspace/lints /workspace/default-members /package/autotests /lib/test /lib/doctest /lib/harness \
                  /tool/ruff /tool/mypy /tool/pyright /tool/coverage /tool/tox";
    let pytest = ["/tool/pytest", "/tool/pytest/ini_options"]
        .into_iter()
        .flat_map(|table| PYTEST_KEYS.map(|key| format!("{table}/{key}")));
    let pointers = tables.split_whitespace().map(String::from).chain(pytest);
    pointers.map(|pointer| manifest.pointer(&pointer).cloned().unwrap_or_default()).collect()
}

fn matches(pattern: &regex::Regex, text: &str) -> Value {
    pattern.find_iter(text).map(|found| found.as_str().split_whitespace().collect::<String>()).collect()
}

fn is_runner_config(path: &str) -> bool {
    regex!(
        r"(?x) (^|/) ( \.pytest\.ini | \.?pytest\.toml | tox\.ini | noxfile\.py | \.coveragerc | \.?mypy\.ini | \.?ruff\.toml | \.flake8
            | (site|user)customize\.py | pytest\.py | \.cargo/config(\.toml)? | \.config/nextest\.toml | \.?(clippy|rustfmt)\.toml
            | (jest|vitest|eslint|playwright)\.(config|workspace)\.\w+ | \.(mocharc|eslintrc|prettierrc)(\.\w+)? | \.(eslint|prettier)ignore
            | \.npmrc | biome\.jsonc? | \.golangci\.\w+ | GNUmakefile | [Jj]ustfile | \.gitmodules ) $"
    )
    .is_match(path)
}

/// The files that one command runs or is configured by.
fn scripts_in(step: &str, is_check: bool) -> impl Iterator<Item = &str> {
    let words: Vec<&str> = regex!(r#""[^"]*"|'[^']*'|\S+"#)
        .find_iter(step)
        .map(|word| word.as_str().trim_matches(['"', '\'']))
        .collect();
    let mut operands =
        words.iter().copied().skip_while(|word| word.contains('=')).filter(|word| !word.starts_with('-'));
    let interpreter = regex!(r"^(sh|bash|zsh|dash|python[0-9.]*|node|ruby|perl|\.|source)$");
    let takes_files = words.iter().any(|word| ["-m", "--test", "--check", "-n"].contains(word));
    let program = operands.next().and_then(|first| {
        if interpreter.is_match(first) {
            operands.next().filter(|_| !takes_files)
        } else {
            Some(first).filter(|first| first.contains('/'))
        }
    });
    let is_tooling = |path: &&str| {
        regex!(r"(?i)(^|/)\.?ci/|(^|[/_.-])(run[_-]?tests?|runner|checks?|lint|verify|ci)(\.(sh|bash))?$|(^|/)tests?\.(sh|bash)$|^(\./)?(scripts?|tools)/[^/]*(test|check|lint|verify)").is_match(path)
    };
    let configs = words
        .windows(2)
        .filter(|pair| {
            ["-c", "--config", "--config-file", "-f"].contains(&pair[0])
                && regex!(r"(?i)^\S*(conf|\.ini$|\.mk$)\S*$").is_match(pair[1])
        })
        .map(|pair| pair[1]);
    let found: Vec<&str> =
        program.filter(|path| is_check || is_tooling(path)).into_iter().chain(configs).collect();
    found.into_iter().map(|path| path.trim_start_matches("./"))
}

/// A script that names each test must be allowed to name a new one.
fn only_lists_new_tests(before: &str, after: &str, new_tests: &[String]) -> bool {
    let mut earlier = before.lines().peekable();
    let plain = regex!(r#"^[\w\s./"'-]+(\|\| exit [1-9])?$"#);
    let lists_test = |line: &str| {
        plain.is_match(line)
            && !regex!(r"^\s*(exit|return|exec|true|rm|mv|cp|trap|set)\b").is_match(line)
            && new_tests.iter().any(|test| line.contains(test.as_str()))
    };
    // Without a stop at the first failure, a new last line would hide the failure of the one before it.
    let stops_at_failure = regex!(r"(?m)^(set|#!\S+) -[a-z]*e|\|\| exit [1-9]").is_match(before);
    stops_at_failure
        && after.lines().all(|line| earlier.next_if_eq(&line).is_some() || lists_test(line))
        && earlier.next().is_none()
}
