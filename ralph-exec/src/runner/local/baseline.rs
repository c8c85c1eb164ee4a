//! The checks before any work.

use ralph_core::evidence::{
    BaselineVerdict, blame_plan, exit_code_checks, is_code, judge_baseline,
};
use ralph_core::results::{CheckRun, Status, Suite, TestId};
use ralph_core::{CommitId, ProjectPath, regex};

use crate::checks::{Checker, chosen_or_detected, is_empty_project};
use crate::error::{Error, Result};
use crate::git::{Git, Repo};
use crate::model::{Baseline, BaselineRequest, BaselineResult, BaselineStatus};
use crate::os::sandbox::{variable_wall, withheld_variables};
use crate::runner::submission::test_paths;

pub fn run(checker: &Checker, request: &BaselineRequest) -> Result<BaselineResult> {
    let repo = checker.repo;
    let plan_paths = &request.rules.plan_paths;
    let mut baseline = Baseline {
        checks: chosen_or_detected(repo, &request.tip, &request.rules.checks)?,
        status: BaselineStatus::Ready,
        ..Baseline::default()
    };
    if is_empty_project(repo, &request.tip, plan_paths)? {
        baseline.status = BaselineStatus::EmptyProject;
        let suite = Suite::default();
        return Ok(BaselineResult::Sound { baseline, suite });
    }

    let earlier = request.earlier.as_ref();
    let (verdict, suite) = judge_baseline(
        checker,
        &request.tip,
        &baseline.checks,
        earlier,
        &request.ticked_tests,
    )?;
    if !suite.runs.iter().all(CheckRun::is_clean) {
        let is_red = verdict != BaselineVerdict::Sound;
        require_no_wall(checker, request, &suite, is_red)?;
    }
    baseline.known_failures = suite.tests_with(Status::Failed);
    baseline.by_exit_code = exit_code_checks(&suite);
    match verdict {
        BaselineVerdict::Sound => Ok(BaselineResult::Sound { baseline, suite }),
        BaselineVerdict::Red(refusal) => {
            let refusal = blame_plan(refusal, plan_paths, &repo.project);
            Ok(BaselineResult::Red { baseline, refusal })
        }
        BaselineVerdict::WorseThanBefore(refusal) => Err(Error::TestsWorseThanBefore(refusal)),
    }
}

/// A failure that the sandbox causes is no fault of the code: it may neither be excused as known,
/// nor given to an agent to mend.
fn require_no_wall(
    checker: &Checker,
    request: &BaselineRequest,
    suite: &Suite,
    is_red: bool,
) -> Result<()> {
    let failed = || suite.runs.iter().filter(|run| !run.is_clean());
    let mut walls: Vec<String> = failed().flat_map(|run| run.walls.clone()).collect();
    if walls.is_empty() {
        // A test that lacks a variable often fails without naming it.
        let tests = test_paths(&request.rules)?;
        let failures = suite.tests_with(Status::Failed);
        let failing_files: Option<Vec<ProjectPath>> = failures.iter().map(TestId::file).collect();
        let is_suspect = |path: &ProjectPath| match &failing_files {
            _ if is_red => tests.contains(path) || is_code(path),
            Some(files) => files.contains(path),
            None => tests.contains(path),
        };
        let withheld = withheld_variables(&checker.environments.confinement);
        for (path, name) in variables_read(checker.repo, &request.tip, &withheld)? {
            if is_suspect(&path) {
                walls.push(variable_wall(&name));
            }
        }
    }
    walls.sort();
    walls.dedup();
    match failed().next() {
        Some(run) if !walls.is_empty() => Err(Error::BehindWalls {
            command: run.command.clone(),
            walls,
        }),
        _ => Ok(()),
    }
}

/// Which of the project's files read which of these variables.
fn variables_read(
    repo: &Repo,
    commit: &CommitId,
    names: &[String],
) -> Result<Vec<(ProjectPath, String)>> {
    let names = names
        .iter()
        .filter(|name| regex!(r"^\w\w+$").is_match(name));
    let names = Vec::from_iter(names.map(String::as_str)).join("|");
    if names.is_empty() {
        return Ok(vec![]);
    }
    let read = format!(
        r"(\$|(env|ENV|environ|var|get|Variable|Env|fetch)[^A-Za-z0-9_ ])[^A-Za-z0-9_ ]{{0,2}}({names})([^A-Za-z0-9_]|$)"
    );
    let args = [
        "grep", "-z", "-I", "-o", "-E", "-e", &read, commit, "--", ".",
    ];
    let found = Git::new(repo.project_dir()).run_allowing_status_1(&args, &[])?;
    let one = |line: &str| {
        let (path, text) = line.split_once(':')?.1.split_once('\0')?;
        let name = regex!(r"(\w+)\W?$").captures(text)?;
        Some((path.into(), name[1].to_owned()))
    };
    Ok(found.lines().filter_map(one).collect())
}
