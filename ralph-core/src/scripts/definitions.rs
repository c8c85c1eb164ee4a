//! The scripts and targets that define the checks.

use std::collections::{BTreeMap, BTreeSet};

use super::makefile;
use super::words::{package_script, package_scripts};
use crate::ids::ProjectPath;
use crate::regex;
use crate::tree::ProjectFiles;

/// What a set of check commands stands on.
#[derive(Clone, Debug, Default)]
pub struct Definitions {
    /// Files that the checks run, or are configured by.
    pub(crate) scripts: BTreeSet<String>,
    /// The scripts of `package.json` that they run.
    pub(crate) package_scripts: BTreeSet<String>,
    /// The targets of the Makefile that they run.
    pub(crate) make_targets: BTreeSet<String>,
}

impl Definitions {
    /// Follows `checks` and a task's `verify` commands through scripts, `package.json` and the
    /// Makefile.
    pub(crate) fn find(checks: &[&str], verify: &[String], files: &dyn ProjectFiles) -> Self {
        let mut found = Self::default();
        let mut package: Option<BTreeMap<String, String>> = None;
        // A check runs its own script; a deeper command may just as well run the product, which
        // must stay open.
        let mut pending: Vec<(String, bool)> = checks
            .iter()
            .map(|check| (check.to_string(), true))
            .collect();
        pending.extend(verify.iter().map(|command| (command.clone(), false)));
        while let Some((commands, is_check)) = pending.pop() {
            let mut folder = String::new();
            for step in commands
                .split(['\n', ';', '&', '|', '(', ')'])
                .map(str::trim)
            {
                if let Some(name) = package_script(step) {
                    let scripts = package.get_or_insert_with(|| {
                        package_scripts(files.read("package.json").as_deref())
                    });
                    for name in ["", "pre", "post"].map(|hook| format!("{hook}{name}")) {
                        let script = scripts
                            .get(&name)
                            .cloned()
                            .filter(|_| !found.package_scripts.contains(&name));
                        pending.extend(
                            script.map(|script| (script, is_check && name.contains("test"))),
                        );
                        found.package_scripts.insert(name);
                    }
                } else if let Some(targets) =
                    step.strip_prefix("make ").or(step.strip_prefix("$(MAKE) "))
                {
                    let targets = targets
                        .split_whitespace()
                        .map(String::from)
                        .filter(|target| found.make_targets.insert(target.clone()))
                        .collect();
                    let recipes = makefile::recipes(
                        &files.read(&format!("{folder}Makefile")).unwrap_or_default(),
                        &targets,
                    );
                    pending.extend(recipes.into_iter().map(|recipe| (recipe, false)));
                } else if let Some(inner) = step
                    .strip_prefix("cd ")
                    .filter(|inner| !inner.contains(['$', '.']))
                {
                    folder = format!("{}/", inner.trim_matches(['"', '\'', '/']));
                }
                for path in scripts_in(step, is_check).map(|path| format!("{folder}{path}")) {
                    if let Some(text) = files
                        .read(&path)
                        .filter(|_| found.scripts.insert(path.clone()))
                    {
                        pending.extend((text.len() < 100_000).then_some((text, false)));
                    }
                }
            }
        }
        found
    }
}

/// The files that one command runs or is configured by.
fn scripts_in(step: &str, is_check: bool) -> impl Iterator<Item = &str> {
    let words: Vec<&str> = regex!(r#""[^"]*"|'[^']*'|\S+"#)
        .find_iter(step)
        .map(|word| word.as_str().trim_matches(['"', '\'']))
        .collect();
    let mut operands = words
        .iter()
        .copied()
        .skip_while(|word| word.contains('='))
        .filter(|word| !word.starts_with('-'));
    let interpreter = regex!(r"^(sh|bash|zsh|dash|python[0-9.]*|node|ruby|perl|\.|source)$");
    let takes_files = words
        .iter()
        .any(|word| ["-m", "--test", "--check", "-n"].contains(word));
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
    let found: Vec<&str> = program
        .filter(|path| is_check || is_tooling(path))
        .into_iter()
        .chain(configs)
        .collect();
    found.into_iter().map(|path| path.trim_start_matches("./"))
}

/// A script that names each test must be allowed to name a new one.
pub fn only_lists_new_tests(before: &str, after: &str, new_tests: &[&ProjectPath]) -> bool {
    let mut earlier = before.lines().peekable();
    let plain = regex!(r#"^[\w\s./"'-]+(\|\| exit [1-9])?$"#);
    let lists_test = |line: &str| {
        plain.is_match(line)
            && !regex!(r"^\s*(exit|return|exec|true|rm|mv|cp|trap|set)\b").is_match(line)
            && new_tests.iter().any(|test| line.contains(test.as_str()))
    };
    // Without a stop at the first failure, a new last line would hide the failure of the one before
    // it.
    let stops_at_failure = regex!(r"(?m)^(set|#!\S+) -[a-z]*e|\|\| exit [1-9]").is_match(before);
    stops_at_failure
        && after
            .lines()
            .all(|line| earlier.next_if_eq(&line).is_some() || lists_test(line))
        && earlier.next().is_none()
}
