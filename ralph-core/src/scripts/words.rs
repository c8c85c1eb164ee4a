//! What one step of a shell command starts.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::regex;

/// A step from its program's name on: without variables, launchers such as `npx`, or a folder.
pub fn invocation(step: &str) -> &str {
    let launchers = regex!(
        r"(?x) ^[\s(]* (( \w+=\S* | -\S* | [0-9]+[sm]? | \S*python[0-9.]* | node | npx | bunx | yarn | pnpm | uv | poetry | pipenv | exec | run
            | env | cross-env | dotenv | time | timeout | nice | coverage | c8 | nyc | xvfb-run ) \s+)* (\S*/)?"
    );
    let start = launchers.find(step).map_or(0, |found| found.end());
    step[start..].trim_end()
}

/// The name of the script of `package.json` that `step` runs, if it is such a step.
pub fn package_script(step: &str) -> Option<&str> {
    let runs_script = regex!(
        r"(?:^|\s)(?:(?:npm|pnpm|yarn)(?: -\S+)*(?: run(?:-script)?)?|bun run)(?: -\S+)* ([\w:.-]+)"
    );
    let (_, [name]) = runs_script.captures(step)?.extract();
    Some(name)
}

/// The `scripts` of a `package.json`. One that is not valid has none that npm would run.
pub fn package_scripts(package: Option<&str>) -> BTreeMap<String, String> {
    #[derive(Deserialize)]
    struct Package {
        scripts: BTreeMap<String, String>,
    }

    let parse = |text: &str| serde_json::from_str::<Package>(text.trim_start_matches('\u{feff}'));
    match package.map(parse) {
        Some(Ok(package)) => package.scripts,
        Some(Err(_)) | None => BTreeMap::new(),
    }
}

/// Whether a check only formats, lints, type-checks or builds.
pub fn is_lint(command: &str) -> bool {
    let lint = regex!(
        r#"(?x) ^ ((npm|bun|make|just|go|sh|bash|cargo(\s\+\S+)?|run|test\s-z)\s+(\S*/)?)* ("\$\()?
            (fmt|format|gofmt|prettier|black|lint|eslint|biome|clippy|ruff|flake8|pylint|shellcheck|vet|mypy|pyright|tsc|typecheck|build|doc)
            ([:.]\S*)? (\s|$) | ^cargo\scheck"#
    );
    let makes_tests = regex!("^make .*test");
    command
        .split(['&', ';'])
        .filter(|step| !step.is_empty())
        .all(|step| lint.is_match(invocation(step)) && !makes_tests.is_match(step.trim()))
}
