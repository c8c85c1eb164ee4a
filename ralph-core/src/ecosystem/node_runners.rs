//! Telling vitest, jest, mocha, `bun test` and `node --test` which tests to run, and where to report them.

use std::collections::BTreeMap;

use super::interface::{CheckStep, HELPERS, Helper, Pick};
use super::launchers::{any_of, invocation, package_script, package_scripts, quoted, steps};
use super::subprojects;
use super::variable::Variable;
use crate::ids::ProjectPath;
use crate::regex;
use crate::results::TestId;

const PRELOAD: Helper = Helper {
    name: "runners.cjs",
    text: include_str!("helpers/runners.cjs"),
};

const REPORTER: Helper = Helper {
    name: "node-test.cjs",
    text: include_str!("helpers/node-test.cjs"),
};

/// `modules` are the picked files that are JavaScript's, if files are picked.
pub fn instrument(step: &mut CheckStep<'_>, modules: Option<&[ProjectPath]>) {
    let original = step.command.clone();
    if let Some(flags) = report_flags(step) {
        instrument_jest_or_vitest(step, flags, modules);
    } else if runs_node_test(step.code()) {
        instrument_node_test(step, modules);
    } else {
        instrument_from_within(step, modules);
        return;
    }
    step.is_runner = true;
    if modules.is_some_and(<[_]>::is_empty) {
        step.command = original;
        step.skip();
    }
}

/// A runner may stand anywhere in a script, in a script that this one runs, or in each package of a
/// workspace. So every Node process loads a helper, which gives the flags to those that are runners.
fn instrument_from_within(step: &mut CheckStep<'_>, modules: Option<&[ProjectPath]>) {
    let Some(package) = step.files.read("package.json") else {
        return;
    };
    let code = reached_code(step.code(), package_scripts(Some(&package)));
    let of_package = |folder: String| {
        package_scripts(
            step.files
                .read(&format!("{folder}/package.json"))
                .as_deref(),
        )
        .remove("test")
    };
    let of_packages = Vec::from_iter(
        subprojects::folders(step.files)
            .into_iter()
            .filter_map(of_package),
    );
    if runs_node_test(&format!("{code}\n{}", of_packages.join("\n"))) {
        add_node_test_reporter(step);
    }
    if step.files.has("turbo.json") {
        // Turborepo would keep these variables from the runners, or replay what they printed.
        step.variables.extend([
            Variable::Set("TURBO_ENV_MODE", "loose".into()),
            Variable::Set("TURBO_FORCE", "true".into()),
        ]);
    }
    let runner = regex!(r"^(vitest|jest|_?mocha)(\.m?js)?( |$)");
    step.is_runner |= steps(&code).any(|part| runner.is_match(invocation(part.as_str())));

    let left_out = match step.pick {
        Pick::Except(tests) => Some(all_but(tests)),
        _ => None,
    };
    let wishes = serde_json::json!({"files": modules, "namePattern": left_out});
    let preload = format!(
        "--require={}",
        step.quoted_report(&format!("{HELPERS}/{}", PRELOAD.name))
    );
    step.helpers.push(PRELOAD);
    step.variables.extend([
        Variable::AppendOptions("NODE_OPTIONS", preload),
        Variable::Set("RALPH_PICK", wishes.to_string()),
    ]);
}

/// `code`, and the scripts that it runs by name, however deep.
fn reached_code(code: &str, mut unread: BTreeMap<String, String>) -> String {
    let mut reached = vec![code.to_owned()];
    let mut next = 0;
    while let Some(code) = reached.get(next).cloned() {
        let names = steps(&code).filter_map(|step| package_script(step.as_str()));
        reached.extend(names.filter_map(|name| unread.remove(name)));
        next += 1;
    }
    reached.join("\n")
}

fn all_but(tests: &[TestId]) -> String {
    format!("^(?!.*{}$)", any_of(tests.iter().map(TestId::name)))
}

/// The flags for vitest, jest or bun. They go at the end of a script, so only its last command counts.
fn report_flags(step: &CheckStep<'_>) -> Option<String> {
    let last = step.code().rsplit("&&").next()?;
    if last.contains(['>', '|']) {
        return None;
    }
    let runner = regex!(r"^(vitest|jest|react-scripts test|bun test)(?:\.m?js)?(?: |$)");
    let number = step.number;
    Some(match &runner.captures(invocation(last))?[1] {
        "vitest" => format!(
            r#"--reporter=default --reporter=junit --outputFile.junit="$RALPH_REPORTS/vitest-{number}.xml""#
        ),
        "bun test" => {
            format!(r#"--reporter=junit --reporter-outfile="$RALPH_REPORTS/bun-{number}.xml""#)
        }
        // When jest stops early, it writes no report. Without `--ci` it writes missing snapshots.
        _ => format!(
            r#"--ci --watchAll=false --bail=0 --json --outputFile="$RALPH_REPORTS/jest-{number}.json""#
        ),
    })
}

fn instrument_jest_or_vitest(
    step: &mut CheckStep<'_>,
    mut flags: String,
    modules: Option<&[ProjectPath]>,
) {
    if let Some(modules) = modules {
        flags += &as_arguments(modules);
    }
    if let Pick::Except(tests) = step.pick {
        flags += &format!(" -t {}", quoted(&all_but(tests)));
    }
    // Only npm keeps a script's flags for itself unless `--` comes before them.
    let is_npm = step.command.contains("npm ") && !step.command.contains("pnpm ");
    let needs_separator = step.script.is_some() && is_npm && !step.command.contains(" -- ");
    let separator = if needs_separator { " --" } else { "" };
    step.command = format!("{}{separator} {flags} ", step.command.trim_end());
}

fn runs_node_test(code: &str) -> bool {
    regex!(r"\b(node|tsx)\b.* --test( |$)").is_match(code) && !code.contains("--test-reporter")
}

fn add_node_test_reporter(step: &mut CheckStep<'_>) {
    let options = format!(
        "--test-reporter=spec --test-reporter-destination=stdout \
         --test-reporter={} --test-reporter-destination=stdout",
        step.quoted_report(&format!("{HELPERS}/{}", REPORTER.name))
    );
    step.variables
        .push(Variable::AppendOptions("NODE_OPTIONS", options));
    step.helpers.push(REPORTER);
}

fn instrument_node_test(step: &mut CheckStep<'_>, modules: Option<&[ProjectPath]>) {
    add_node_test_reporter(step);
    let code = match (step.pick, modules) {
        (_, Some(modules)) => with_files(step.code(), modules),
        (Pick::Except(tests), None) => without_tests(step.code(), tests),
        _ => return,
    };
    step.command = match package_script(&step.command) {
        Some(name) if step.script.is_some() => in_place_of_script(step, name, &code),
        _ => code,
    };
}

/// `code`, with these files in place of those that its `node --test` names.
fn with_files(code: &str, modules: &[ProjectPath]) -> String {
    let runner = regex!(r"( --test(?: +--(?:import|require|loader) +\S+| +-\S+)*)[^&|;<>]*");
    let replace = |found: &regex::Captures| format!("{}{} ", &found[1], as_arguments(modules));
    runner.replace(code, replace).into_owned()
}

/// Before version 22, node cannot skip by name. It runs a test if that or a test around it, up to
/// `<root>`, matches a pattern, so there the pattern matches everything but those.
fn without_tests(code: &str, tests: &[TestId]) -> String {
    let names = any_of(tests.iter().map(TestId::name));
    let with_parents = any_of(tests.iter().flat_map(TestId::parts).chain(["<root>"]));
    let flag = format!(
        r#""$(node --test-skip-pattern=x -e '' 2>/dev/null && printf %s {} || printf %s {})""#,
        quoted(&format!("--test-skip-pattern=^{names}$")),
        quoted(&format!("--test-name-pattern=^(?!{with_parents}$)")),
    );
    let flag = regex::NoExpand(&format!(" --test {flag} "));
    regex!(" --test( |$)").replace(code, flag).into_owned()
}

/// Node takes no flag after a file, so a script's own text must change. `npm exec` runs `code` as
/// it would a script.
fn in_place_of_script(step: &CheckStep<'_>, name: &str, code: &str) -> String {
    let scripts = package_scripts(step.files.read("package.json").as_deref());
    let hook = |when: &str| {
        let hook = format!("{when}{name}");
        scripts
            .contains_key(&hook)
            .then(|| format!("npm run {hook}"))
    };
    let variables = regex!(r"^\s*(\w+=\S* +)*").find(&step.command);
    let variables = variables.map_or("", |found| found.as_str());
    let script = format!("{variables}npm exec -c {}", quoted(code));
    let commands: Vec<String> = [hook("pre"), Some(script), hook("post")]
        .into_iter()
        .flatten()
        .collect();
    format!(" {{ {}; }} ", commands.join(" && "))
}

fn as_arguments(modules: &[ProjectPath]) -> String {
    // A name that starts with a dash must not be taken for a flag.
    let paths = modules.iter().map(|path| quoted(&format!("./{path}")));
    paths.map(|path| format!(" {path}")).collect()
}
