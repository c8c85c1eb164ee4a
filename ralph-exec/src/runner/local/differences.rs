//! Why checks that fail before any work may pass in the user's checkout.
//!
//! Such a failure is no fault of the code. It may neither be excused as known, nor be given to an
//! agent to mend.

use std::collections::BTreeSet;

use ralph_core::evidence::is_code;
use ralph_core::results::{Status, Suite, TestId};
use ralph_core::{CommitId, ProjectPath, ecosystem, regex};

use crate::checks::Checker;
use crate::error::{Error, Result};
use crate::git::{Git, Repo};
use crate::model::BaselineRequest;
use crate::os::sandbox::{is_about_a_missing_file, variable_wall, withheld_variables};
use crate::runner::submission::test_paths;
use crate::workspace::checkout;

const MAX_NAMED: usize = 5;

/// Fails with what the failing checks ask for, if the checkout has that and a worktree does not.
pub fn require_none(
    checker: &Checker,
    request: &BaselineRequest,
    suite: &Suite,
    is_red: bool,
) -> Result<()> {
    let failed = Vec::from_iter(suite.runs.iter().filter(|run| !run.is_clean()));
    let tests = test_paths(&request.rules)?;
    let failures = suite.tests_with(Status::Failed);
    let failing_files: Option<Vec<ProjectPath>> = failures.iter().map(TestId::file).collect();
    let failure = Failure {
        checker,
        commit: &request.tip,
        output: failed
            .iter()
            .map(|run| format!("{}\n", run.output))
            .collect(),
        is_suspect: &|path| match &failing_files {
            _ if is_red => tests.contains(path) || is_code(path),
            Some(files) => files.contains(path),
            None => tests.contains(path),
        },
    };

    let mut causes: BTreeSet<String> = failed.iter().flat_map(|run| run.walls.clone()).collect();
    causes.extend(failure.missing_files(request)?);
    if causes.is_empty() {
        // A test that lacks a variable often fails without naming it.
        let withheld = withheld_variables(&checker.environments.confinement);
        causes.extend(
            failure
                .variables_read(&withheld)?
                .iter()
                .map(|name| variable_wall(name)),
        );
    }
    match failed.first() {
        Some(run) if !causes.is_empty() => Err(Error::BehindWalls {
            command: run.command.clone(),
            walls: causes.into_iter().take(MAX_NAMED).collect(),
        }),
        _ => Ok(()),
    }
}

struct Failure<'a, 'run> {
    checker: &'a Checker<'run>,
    commit: &'a CommitId,
    output: String,
    /// Whether a file of the project may be what failed.
    is_suspect: &'a dyn Fn(&ProjectPath) -> bool,
}

impl Failure<'_, '_> {
    /// The checkout's files that are in no commit, and that the output names or whose variables are read.
    fn missing_files(&self, request: &BaselineRequest) -> Result<Vec<String>> {
        let repo = self.checker.repo;
        let mut made_by_tools = ecosystem::places(|places| places.installed);
        made_by_tools.extend(ecosystem::places(|places| places.generated));
        made_by_tools.extend(ecosystem::places(|places| places.kept));
        let is_made_by_tools = |path: &ProjectPath| {
            let name = path.trim_end_matches('/').rsplit('/').next();
            made_by_tools
                .iter()
                .any(|pattern| Some(pattern.trim_matches(['/', '*'])) == name)
        };
        let is_plan = |path: &ProjectPath| {
            request
                .rules
                .plan_paths
                .contains(&repo.project.to_repo(path))
        };
        let is_missing = |path: &ProjectPath| {
            !is_made_by_tools(path) && !is_plan(path) && !self.checker.worktrees.copies(path)
        };

        let mut causes = vec![];
        for path in checkout::ignored(repo)?.into_iter().filter(is_missing) {
            if self.asks_for(&path) || self.reads_variables_of(repo, &path)? {
                let quoted = serde_json::Value::from(path.trim_end_matches('/'));
                causes.push(format!(
                    "{path} is ignored, so no worktree has it. `copy = [{quoted}]` in ralph.toml gives it to \
                     them, or `setup` can make it"
                ));
            }
        }
        for path in checkout::untracked(repo)?.into_iter().filter(is_missing) {
            if self.asks_for(&path) || self.reads_variables_of(repo, &path)? {
                causes.push(format!(
                    "{path} is in no commit. Commit it, or name it in `copy` in ralph.toml"
                ));
            }
        }
        Ok(causes)
    }

    fn asks_for(&self, path: &ProjectPath) -> bool {
        let is_name_char = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        // A script is often imported without its extension.
        let spellings = [
            path.as_str(),
            &regex!(r"(.)\.[cm]?[jt]sx?$").replace(path, "$1'"),
        ];
        let is_named_on = |line: &str| {
            spellings
                .iter()
                .flat_map(|name| line.match_indices(name))
                .any(|(start, name)| {
                    let is_whole = name.ends_with(['/', '\''])
                        || !line[start + name.len()..].starts_with(char::is_alphanumeric);
                    is_whole && !line[..start].ends_with(is_name_char)
                })
        };
        self.output
            .lines()
            .filter(|line| is_about_a_missing_file(line))
            .any(is_named_on)
    }

    /// A library loads a file such as `.env` without a word if it is missing.
    fn reads_variables_of(&self, repo: &Repo, path: &ProjectPath) -> Result<bool> {
        let given = self.checker.environments.confinement.variables();
        let mut names = Vec::from_iter(
            checkout::variables_in(repo, path)?
                .into_iter()
                .map(|(name, _)| name),
        );
        names.retain(|name| !given.contains_key(name));
        let is_in_output = |name: &String| name.len() > 3 && self.output.contains(name);
        Ok(names.iter().any(is_in_output) || !self.variables_read(&names)?.is_empty())
    }

    /// Those of these variables that a suspect file reads.
    fn variables_read(&self, names: &[String]) -> Result<BTreeSet<String>> {
        let names = names
            .iter()
            .filter(|name| regex!(r"^\w\w+$").is_match(name));
        let names = Vec::from_iter(names.map(String::as_str)).join("|");
        if names.is_empty() {
            return Ok(BTreeSet::new());
        }
        // As in `$NAME`, `env.NAME`, `environ["NAME"]` and `Getenv("NAME")`.
        let sign = "[^A-Za-z0-9_ ]";
        let reader =
            format!(r"(\$|(env|ENV|Env|environ|var|get|fetch|Variable){sign}){sign}{{0,2}}");
        let read = format!("{reader}({names})([^A-Za-z0-9_]|$)");
        let args = [
            "grep",
            "-z",
            "-I",
            "-o",
            "-E",
            "-e",
            &read,
            self.commit,
            "--",
            ".",
        ];
        let found = Git::new(self.checker.repo.project_dir()).run_allowing_status_1(&args, &[])?;
        let by_suspect = |line: &str| {
            let (path, text) = line.split_once(':')?.1.split_once('\0')?;
            let name = regex!(r"(\w+)\W?$").captures(text)?;
            (self.is_suspect)(&path.into()).then(|| name[1].to_owned())
        };
        Ok(found.lines().filter_map(by_suspect).collect())
    }
}
