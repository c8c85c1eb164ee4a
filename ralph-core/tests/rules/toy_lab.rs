//! A lab whose commits are in memory, and whose project is written in a toy language.
//!
//! `src/NAME.py` holds the value of NAME. Each line of a file of tests is one of these:
//!
//! | Line | Meaning |
//! |---|---|
//! | `a: one = 1` | The test `test_a` asserts that `one` is 1. If there is no `one`, the file does not load |
//! | `a: skip`, `a: pass`, `a: fail` | It does that |
//! | `mock one 1` | `one` is 1, for the tests of every file. It works in `conftest.py` and `pytest.ini` too |
//!
//! A value of `flaky` is wrong in a first run only, and `@FILE` is that file's text. `pytest`
//! reports each test, and obeys `ignore a` and `-x` in `pytest.ini`. `sh test.sh` tells only its
//! exit code, and passes whatever happens if any file says `exit 0`. A service fails if one says `down`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use ralph_core::checks::Check;
use ralph_core::ecosystem::Pick;
use ralph_core::evidence::{Change, Edit, Lab, LabError};
use ralph_core::results::{CheckRun, Exit, Status, TestResults};
use ralph_core::services::ServiceFailure;
use ralph_core::tree::ProjectFiles;
use ralph_core::{CommitId, ProjectPath};

type Files = BTreeMap<String, String>;

#[derive(Default)]
pub struct ToyLab {
    commits: RefCell<Vec<Files>>,
    /// Each distinct run so far.
    runs: RefCell<BTreeSet<(CommitId, String, u32)>>,
}

impl ToyLab {
    /// `edits` are joined by ` | `. Each is `-PATH`, or `PATH <- TEXT` with `; ` for a new line.
    pub fn commit(&self, parent: Option<&CommitId>, edits: &str) -> CommitId {
        let mut files = parent.map_or_else(Files::new, |parent| self.files(parent));
        for edit in edits.split(" | ").filter(|edit| !edit.is_empty()) {
            match edit.split_once(" <- ") {
                Some((path, text)) => files.insert(path.into(), text.replace("; ", "\n")),
                None => files.remove(edit.strip_prefix('-').unwrap()),
            };
        }
        self.store(files)
    }

    pub fn files(&self, commit: &CommitId) -> Files {
        self.commits.borrow()[commit.parse::<usize>().unwrap()].clone()
    }

    /// How often every test has been run.
    pub fn whole_runs(&self) -> usize {
        self.runs
            .borrow()
            .iter()
            .filter(|(_, what, _)| !what.contains("Files"))
            .count()
    }

    fn store(&self, files: Files) -> CommitId {
        let mut commits = self.commits.borrow_mut();
        let index = commits
            .iter()
            .position(|known| *known == files)
            .unwrap_or(commits.len());
        if index == commits.len() {
            commits.push(files);
        }
        index.to_string().into()
    }
}

impl Lab for ToyLab {
    fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Change>, LabError> {
        let (old, new) = (self.files(from), self.files(to));
        let paths: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
        let changed = paths
            .into_iter()
            .filter(|path| old.get(*path) != new.get(*path));
        let change = |path: &String| Change {
            path: path.as_str().into(),
            is_new: !old.contains_key(path),
            is_deleted: !new.contains_key(path),
            is_executable: false,
            is_submodule: path == "submodule",
        };
        Ok(changed.map(change).collect())
    }

    fn paths(&self, commit: &CommitId) -> Result<Vec<ProjectPath>, LabError> {
        Ok(self
            .files(commit)
            .into_keys()
            .map(ProjectPath::from)
            .collect())
    }

    fn read_project(
        &self,
        commit: &CommitId,
        read: &mut dyn FnMut(&dyn ProjectFiles),
    ) -> Result<(), LabError> {
        let files = self.files(commit);
        read(
            &files
                .iter()
                .map(|(path, text)| (path.as_str(), text.as_str()))
                .collect::<BTreeMap<_, _>>(),
        );
        Ok(())
    }

    fn text(&self, commit: &CommitId, path: &ProjectPath) -> Result<Option<String>, LabError> {
        Ok(self
            .files(commit)
            .remove(path.as_str())
            .filter(|text| !text.contains("too large")))
    }

    fn edit(&self, commit: &CommitId, edits: &[Edit]) -> Result<CommitId, LabError> {
        let mut files = self.files(commit);
        for edit in edits {
            let (path, text) = match edit {
                Edit::Copy { path, from } => (path, self.files(from).remove(path.as_str())),
                Edit::Write { path, text } => (path, Some(text.clone())),
            };
            files.remove(path.as_str());
            files.extend(text.map(|text| (path.to_string(), text)));
        }
        Ok(self.store(files))
    }

    fn run(
        &self,
        commit: &CommitId,
        check: &Check,
        pick: &Pick,
        nth: u32,
    ) -> Result<CheckRun, LabError> {
        let command = check.command.as_str();
        self.runs
            .borrow_mut()
            .insert((commit.clone(), format!("{command} {pick:?}"), nth));
        let files = self.files(commit);
        let any_file_says = |text: &str| files.values().any(|own| own.contains(text));
        let is_runner = command.starts_with("pytest");
        let pick = match command {
            "pytest --deaf" | "sh test.sh" => &Pick::All,
            _ if command.starts_with("sh tests/") => &Pick::Files(vec![command[3..].into()]),
            _ => pick,
        };
        let mut results = run_tests(&files, pick, nth);
        let tests_pass = results.broken.is_empty() && !results.any(Status::Failed);
        let passes = match command {
            "lint" => !any_file_says("ugly"),
            "pytest && lint" => tests_pass && !any_file_says("ugly"),
            "sh test.sh" => tests_pass || any_file_says("exit 0"),
            "sh verify.sh" => files["verify.sh"] == "true",
            _ => tests_pass,
        };
        if !is_runner {
            results = TestResults::default();
        }
        Ok(CheckRun {
            walls: vec![],
            failed_services: Vec::from_iter(any_file_says("down").then(|| ServiceFailure {
                name: "web".into(),
                cause: "exited".into(),
                output: String::new(),
            })),
            command: command.into(),
            is_runner,
            is_failed_set_up: false,
            exit: Exit::Code(i32::from(!passes)),
            results,
            output: "what it printed".into(),
        })
    }
}

fn run_tests(files: &Files, pick: &Pick, nth: u32) -> TestResults {
    let lines_of = |name: &'static str| {
        let found = files.iter().filter(move |(path, _)| path.ends_with(name));
        found.flat_map(|(_, text)| text.lines())
    };
    let settings: Vec<&str> = lines_of("pytest.ini").collect();
    let mut results = TestResults::default();
    for (path, text) in files.iter().filter(|(path, _)| path.contains("/test_")) {
        if matches!(pick, Pick::Files(picked) if !picked.iter().any(|own| own == path)) {
            continue;
        }
        let value_of = |name: &str| {
            let mock = format!("mock {name} ");
            let mut mocks = lines_of(".py").chain(lines_of("pytest.ini"));
            let mocked = mocks.find_map(|line| line.strip_prefix(&mock));
            mocked.or(files.get(&format!("src/{name}.py")).map(String::as_str))
        };
        let lines = text.lines().filter(|line| !line.starts_with("mock "));
        let tests: Option<Vec<_>> = lines
            .map(|line| run_test(line, &value_of, files, nth))
            .collect();
        let Some(tests) = tests else {
            results.broken.push(path.clone());
            continue;
        };
        for (name, status) in tests {
            let id = format!("{path}::test_{name}");
            let is_left_out =
                matches!(pick, Pick::Except(tests) if tests.iter().any(|test| *test == id));
            let has_stopped = settings.contains(&"-x") && results.any(Status::Failed);
            if !is_left_out
                && !has_stopped
                && !settings.contains(&format!("ignore {name}").as_str())
            {
                results.record([id.as_str()], status);
            }
        }
    }
    results
}

/// `None` if the line cannot be loaded.
fn run_test<'a>(
    line: &'a str,
    value_of: &dyn Fn(&str) -> Option<&'a str>,
    files: &Files,
    nth: u32,
) -> Option<(&'a str, Status)> {
    let (name, body) = line.split_once(": ")?;
    let passes = match body {
        "skip" => return Some((name, Status::Skipped)),
        "pass" => true,
        "fail" => false,
        _ => {
            let (subject, expected) = body.split_once(" = ")?;
            let expected = match expected.strip_prefix('@') {
                Some(file) => files.get(file)?,
                None => expected,
            };
            let value = value_of(subject)?.lines().next()?;
            value == expected || (value == "flaky" && nth > 1)
        }
    };
    Some((
        name,
        if passes {
            Status::Passed
        } else {
            Status::Failed
        },
    ))
}
