//! Asking a test runner for its results test by test, with no set-up from the user.

use super::Definitions;
use super::steps::{ReadFile, has_later_steps};
use crate::regex;

/// A check, ready to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instrumented {
    /// The shell command.
    pub command: String,
    /// Options to append to these environment variables.
    pub options: Vec<(&'static str, String)>,
    /// Whether the command is known to report test by test.
    pub is_runner: bool,
    /// Whether commands follow the runner that a failing test would keep from running.
    pub has_later_steps: bool,
}

/// Makes `command` run every test and leave its reports in the folder `reports`, which `$RALPH_REPORTS` names too.
///
/// Options go through the environment where the runner reads it,
/// so that they reach a runner behind `make` or a script as well.
pub fn instrument(command: &str, read: ReadFile, reports: &str) -> Instrumented {
    let scripts = Definitions::package_scripts(read("package.json").as_deref());
    let quoted = |file: &str| serde_json::Value::from(format!("{reports}/{file}")).to_string();
    let mut check = Instrumented {
        command: String::new(),
        options: vec![
            ("PYTEST_ADDOPTS", format!("--junitxml={}", quoted("pytest.xml"))),
            ("GOFLAGS", "-v".into()),
        ],
        is_runner: false,
        has_later_steps: has_later_steps(command, read),
    };
    let mut copied = 0;
    for (step, nth) in regex!(r#"(?:[^&|;\n'"]|'[^']*'|"[^"]*")+"#).find_iter(command).zip(1..) {
        let script = package_script(step.as_str()).and_then(|name| scripts.get(name));
        let runs = script.map_or(step.as_str(), |script| script.rsplit("&&").next().unwrap_or(script));
        check.command += &command[copied..step.start()];
        copied = step.end();
        let step = step.as_str();
        if regex!(r"^cargo( \+\S+)? (test|nextest run)\b").is_match(invocation(step)) {
            check.is_runner = !step.contains("--no-run");
            check.command += &cargo(step);
        } else if let Some(flags) = javascript_flags(runs, nth) {
            let dashes = if script.is_some()
                && step.contains("npm ")
                && !step.contains("pnpm ")
                && !step.contains(" -- ")
            {
                " --"
            } else {
                ""
            };
            check.is_runner = true;
            check.command += &format!("{}{dashes} {flags} ", step.trim_end());
        } else {
            let runs = script.map_or(step, String::as_str);
            if regex!(r"\b(node|tsx)\b.* --test( |$)").is_match(runs)
                && !runs.contains("--test-reporter")
                && check.options.len() == 2
            {
                let reporters =
                    "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit";
                check.options.push((
                    "NODE_OPTIONS",
                    format!("{reporters} --test-reporter-destination={}", quoted("node.xml")),
                ));
                check.is_runner = true;
            }
            check.is_runner |=
                runs.split("&&").any(|step| regex!(r"^(pytest|go test)( |$)").is_match(invocation(step)));
            check.command += step;
        }
    }
    check.command += &command[copied..];
    check
}

/// The script of `package.json` that `command` runs, if it is such a command.
pub(super) fn package_script(command: &str) -> Option<&str> {
    let found =
        regex!(r"(?:^|\s)(?:(?:npm|pnpm|yarn)(?: -\S+)*(?: run(?:-script)?)?|bun run)(?: -\S+)* ([\w:.-]+)")
            .captures(command)?;
    found.get(1).map(|name| name.as_str())
}

fn cargo(step: &str) -> String {
    let loud = regex!(r" (-q|--quiet|--no-fail-fast|--nocapture|--no-capture)\b").replace_all(step, "");
    let all =
        if step.contains("nextest") { " --no-fail-fast --status-level skip" } else { " --no-fail-fast" };
    regex!(r"\bcargo( \+\S+)? (test|nextest run)\b").replace(&loud, format!("${{0}}{all}")).into_owned()
}

fn javascript_flags(step: &str, nth: usize) -> Option<String> {
    let runner = regex!(r"^(vitest|jest|react-scripts test)(?:\.m?js)?(?: |$)")
        .captures(invocation(step))
        .filter(|_| !step.contains(['>', '|']))?;
    Some(match &runner[1] {
        "vitest" => format!(
            r#"--reporter=default --reporter=junit --outputFile.junit="$RALPH_REPORTS/vitest-{nth}.xml""#
        ),
        _ => format!(r#"--json --outputFile="$RALPH_REPORTS/jest-{nth}.json""#),
    })
}

/// Whether a check only formats, lints, type-checks or builds, so that its failure is never a failing test.
pub fn is_lint(command: &str) -> bool {
    let lint = regex!(
        r#"(?x) ^ ((npm|bun|make|just|go|sh|bash|cargo(\s\+\S+)?|run|test\s-z)\s+(\S*/)?)* ("\$\()?
            (fmt|format|gofmt|prettier|black|lint|eslint|biome|clippy|ruff|flake8|pylint|shellcheck|vet|mypy|pyright|tsc|typecheck|build|doc)
            ([:.]\S*)? (\s|$) | ^cargo\scheck"#
    );
    command
        .split(['&', ';'])
        .filter(|step| !step.is_empty())
        .all(|step| lint.is_match(invocation(step)) && !regex!("^make .*test").is_match(step.trim()))
}

/// A step from its program's name on: without variables, launchers such as `npx`, or a folder.
pub(super) fn invocation(step: &str) -> &str {
    let launchers = regex!(
        r"(?x) ^[\s(]* (( \w+=\S* | -\S* | [0-9]+[sm]? | \S*python[0-9.]* | node | npx | bunx | yarn | pnpm | uv | poetry | pipenv | exec | run
            | env | cross-env | dotenv | time | timeout | nice | coverage | c8 | nyc | xvfb-run ) \s+)* (\S*/)?"
    );
    step[launchers.find(step).map_or(0, |found| found.end())..].trim_end()
}
