//! The commands that a check runs, in order, through `package.json`, `make` and shell scripts.

use super::makefile;
use super::words::{invocation, package_script, package_scripts};
use crate::regex;
use crate::tree::ProjectFiles;

const MAX_OPENED: usize = 100;

/// Whether another command follows the tests in `check`. A failing test stops that command, or
/// masks its failure.
pub fn has_later_steps(check: &str, files: &dyn ProjectFiles) -> bool {
    let mut walk = Walk {
        files,
        opened: 0,
        steps: vec![],
    };
    walk.follow(check, "");
    let mentions_tests = |step: &String| regex!("(?i-u)test|spec").is_match(step);
    let tests = walk.steps.iter().position(|step| is_runner(step));
    tests
        .or_else(|| walk.steps.iter().position(mentions_tests))
        .unwrap_or(0)
        + 1
        < walk.steps.len()
}

fn is_runner(step: &str) -> bool {
    let runner = regex!(
        r"(?i-u)\b((cargo( \+[\w.-]+)?|go) (nex)?test|pytest|vitest|jest|mocha)([)} ]|$)| --test( |$)"
    );
    runner.is_match(step) && !step.contains(" install ")
}

/// Whether a step that could not be followed stands for commands of the project's own.
fn is_wrapper(step: &str) -> bool {
    let wrapper = regex!(r#"^(make|\$[({]MAKE[)}]|(ba|z|da)?sh)( |$)|\.(ba)?sh["']?( |$)"#);
    wrapper.is_match(invocation(step)) || (package_script(step).is_some() && !is_runner(step))
}

struct Walk<'a> {
    files: &'a dyn ProjectFiles,
    /// Counted, because a script may run itself.
    opened: usize,
    steps: Vec<String>,
}

impl Walk<'_> {
    fn follow(&mut self, commands: &str, folder: &str) {
        let commands = regex!(r"(?m)\\\r?\n|^\s*#.*").replace_all(commands, " ");
        let mut folder = folder.to_owned();
        for step in
            regex!(r#"(?:[<>]&|&>|[^&|;\n'"]|'[^']*'|"[^"]*"|\|[^|])+"#).find_iter(&commands)
        {
            let step = regex!(r"^([\s|{(@+-]|(if|then|else|do|exec)\b)*|[\s})]*$")
                .replace_all(step.as_str(), "");
            if let Some(inner) = step
                .strip_prefix("cd ")
                .filter(|inner| !inner.contains(['$', '.']))
            {
                folder += &format!("{}/", inner.trim_matches(['"', '\'', '/']));
            }
            match self
                .inside(&step, &folder)
                .filter(|_| self.opened < MAX_OPENED)
            {
                Some(inner) => {
                    self.opened += 1;
                    self.follow(&inner, &folder);
                }
                None if only_tidies(&step) => {}
                // What cannot be read may well be two commands.
                None if is_wrapper(&step) => self.steps.extend([step.to_string(), step.into()]),
                None => self.steps.push(step.into()),
            }
        }
    }

    /// The commands that `step` stands for, where the project's files say.
    fn inside(&self, step: &str, folder: &str) -> Option<String> {
        let read = |path: &str| {
            self.files
                .read(&format!("{folder}{}", path.trim_start_matches("./")))
        };
        if let Some(name) = package_script(step) {
            let scripts = package_scripts(read("package.json").as_deref());
            let with_hooks =
                ["pre", "", "post"].map(|hook| scripts.get(&format!("{hook}{name}")).cloned());
            return scripts
                .get(name)
                .map(|_| with_hooks.map(Option::unwrap_or_default).join("\n"));
        }
        if let Some(found) = regex!(r"^(?:make|\$[({]MAKE[)}])( .*)?$").captures(invocation(step)) {
            let arguments = found.get(1).map_or("", |words| words.as_str());
            return makefile::commands(&read("Makefile").or_else(|| read("makefile"))?, arguments);
        }
        let found =
            regex!(r#"^(?:\w+=\S* +)*((?:(?:ba|z|da)?sh|\.|source) +(?:-\w+ +)*)?["']?([^\s"']+)"#)
                .captures(step)
                .filter(|found| found.get(1).is_some() || found[2].contains('/'))?;
        read(&found[2]).filter(|text| found.get(1).is_some() || regex!(r"^#!.*sh\b").is_match(text))
    }
}

/// Whether nothing about the code can make this command fail.
fn only_tidies(step: &str) -> bool {
    regex!(r"^(echo|printf|cat|exit|return|true|:|set|cd|pushd|popd|export|trap|rm|mkdir|cp|mv|kill|fi|esac|#.*|\w+=\S*$|)( |$)")
        .is_match(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_follows_the_tests_is_found_wherever_it_is_written() {
        let files = [
            (
                "Makefile",
                "all: unit lint\nlint:\n\truff check\nunit: build\n\t@echo testing\n\t$(PYTEST) \\\n\t  -q\nbuild:\n\tcc a.c\n\
                 both:\n\tpytest\n\tmypy\nlinted: lint unit\nnested:\n\t$(MAKE) both\nround: round\n\tpytest\n\
                 helped: unit lint ## V=1 says more\nlisted: $(CHECKS)\n\
                 built: $(OBJECTS) a.c\n\ttest -d out || mkdir out\n\tpip install pytest\n\t$(PYTHON) -m pytest\n",
            ),
            (
                "package.json",
                r#"{"scripts": {"test": "tsc -p test && jest", "all": "npm test && eslint .", "unit": "jest", "postunit": "tsc"}}"#,
            ),
            (
                "ci.sh",
                "#!/bin/sh\r\n# don't stop\r\nset -e\r\npytest\r\nmypy\r\n",
            ),
            (
                "one.sh",
                "#!/bin/sh\ncd \"$(dirname \"$0\")\"\nruff check\npytest || { echo failed; exit 1; }\nrm -f junk\n",
            ),
            ("again.sh", "pytest\nsh again.sh\n"),
            (
                "web/Makefile",
                "help:\n\techo\n.DEFAULT_GOAL := unit\nunit:\n\tjest\n\ttsc\n",
            ),
        ];
        let files = std::collections::BTreeMap::from(files);
        let last = [
            "pytest -k 'a && b' 2>&1 | tee log",
            "cargo fmt --check && cargo test",
            "make -j2 unit",
            "make linted",
            "make round",
            "npm test",
            "./one.sh",
            "mvn verify",
            "make built",
            "yarn jest",
            "pushd tests; pytest; rc=$?; popd; exit $rc",
        ];
        let followed = [
            "pytest && ruff check",
            "pytest; mypy",
            "make",
            "make unit lint",
            "make both",
            "make nested",
            "npm run all",
            "npm run unit",
            "./ci.sh",
            "CI=1 bash -e ci.sh",
            "sh again.sh",
            "cd web && make",
            "make -C web unit",
            "make helped",
            "make listed",
            "exec \"$(dirname \"$0\")/all.sh\"",
            "sh -c 'pytest && false'",
        ];
        last.iter()
            .for_each(|check| assert!(!has_later_steps(check, &files), "{check}"));
        followed
            .iter()
            .for_each(|check| assert!(has_later_steps(check, &files), "{check}"));
    }
}
