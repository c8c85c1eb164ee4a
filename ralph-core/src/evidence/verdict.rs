//! The two gates: whether tests are truly red, and whether work is truly green.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::results::{is_doc_test, own_name};
use super::{CheckRun, Exit, Status, Suite, TestEdits, is_lint};
use crate::text::some_of;

/// Why a gate did not open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// One sentence, for people and for the next agent.
    pub reason: String,
    /// The end of the output that shows it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

impl Refusal {
    /// A refusal that needs no output.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), output: String::new() }
    }

    fn showing(run: &CheckRun, reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), output: format!("$ {}\n{}", run.command, run.output) }
    }

    /// Why a check's failing tests cannot be excused as known, if commands follow them.
    pub fn of_hidden_steps(run: &CheckRun) -> Option<Self> {
        let reason = format!(
            "tests fail in `{}`, which may keep its later commands from running or from being heard; make the runner itself a check, and each later command another",
            run.command
        );
        (run.has_later_steps && run.results.any(Status::Failed)).then(|| Self::showing(run, reason))
    }

    /// Why a check that failing tests do not account for did not pass.
    pub fn of_check(run: &CheckRun) -> Self {
        let reason = match run.exit {
            Exit::TimedOut => format!("`{}` ran out of time", run.command),
            _ if !run.results.broken.is_empty() => {
                format!("the tests did not build or load: {}", some_of(&run.results.broken))
            }
            Exit::Code(code) => format!("`{}` failed with exit status {code}", run.command),
        };
        Self::showing(run, reason)
    }
}

/// What Ralph saw at the red gate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RedProof {
    /// The checks that failed.
    pub checks: Vec<String>,
    /// The new or changed tests that failed. Empty where the evidence is an exit code.
    pub failed: Vec<String>,
    /// New tests that passed already.
    pub passed: Vec<String>,
    /// Earlier tests that were changed.
    pub changed: Vec<String>,
    /// Earlier tests that were removed.
    pub removed: Vec<String>,
}

/// How strong the evidence for a tick is, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// Named tests failed, then passed.
    RedGreen,
    /// New tests made a check fail, then it passed; the check reports no single tests.
    RedGreenExitCode,
    /// New tests pass.
    Coverage,
    /// Green before and after, with no test lost.
    Refactor,
    /// Nothing changed, and a named test or the task's `verify` command passes.
    AlreadyDone,
    /// The checks pass.
    ChecksOnly,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RedGreen => "red, then green",
            Self::RedGreenExitCode => "red, then green, by exit code",
            Self::Coverage => "new tests pass",
            Self::Refactor => "green before and after",
            Self::AlreadyDone => "already done",
            Self::ChecksOnly => "checks only",
        })
    }
}

/// Judges the tests phase: `before` and `now` are the checks without and with `edits`.
pub fn red(before: &Suite, now: &Suite, edits: &TestEdits) -> Result<RedProof, Refusal> {
    let runs = || now.0.iter().filter(|run| !is_lint(&run.command));
    if let Some(run) = runs().find(|run| run.exit == Exit::TimedOut || !run.results.broken.is_empty()) {
        let refusal = Refusal::of_check(run);
        return Err(Refusal {
            reason: format!("{}, which is not red: a test must run and fail", refusal.reason),
            ..refusal
        });
    }
    let (earlier, tests) = (before.tests(), now.tests());
    let with =
        |status: Status| tests.iter().filter(move |(_, own)| **own == status).map(|(id, _)| id.clone());
    let skipped: Vec<_> =
        with(Status::Skipped).filter(|id| earlier.get(id) == Some(&Status::Passed)).collect();
    if !skipped.is_empty() {
        return Err(Refusal::new(format!("earlier tests are now skipped: {}", some_of(&skipped))));
    }
    // Documentation tests stand in comments, which cannot be frozen.
    let is_own = |id: &String| !is_doc_test(id) && (!earlier.contains_key(id) || edits.touches(id));
    let newly_failing = |id: &String| {
        earlier.get(id) != Some(&Status::Failed) || edits.changed.iter().any(|name| name == own_name(id))
    };
    let failed: Vec<_> = with(Status::Failed).filter(is_own).filter(newly_failing).collect();
    let by_exit_code =
        |run: &&CheckRun| !run.is_per_test() && matches!(run.exit, Exit::Code(1..=125 | 128..));
    let checks: Vec<_> = if failed.is_empty() {
        runs().filter(by_exit_code).collect()
    } else {
        runs().filter(|run| run.results.any(Status::Failed)).collect()
    };
    if checks.is_empty() {
        return Err(not_red(now, &earlier, &tests));
    }
    // An id that holds a time or a random value differs on every run, and is no new test.
    let renumbered: Vec<&str> =
        earlier.keys().filter(|id| !tests.contains_key(*id)).map(|id| own_name(id)).collect();
    let gone = earlier
        .keys()
        .filter(|id| !tests.contains_key(*id) && (is_doc_test(id) || edits.explains_loss_of(id)));
    Ok(RedProof {
        checks: checks.iter().map(|run| run.command.clone()).collect(),
        failed,
        passed: with(Status::Passed)
            .filter(|id| !earlier.contains_key(id) && !is_doc_test(id) && !renumbered.contains(&own_name(id)))
            .collect(),
        changed: edits.changed.clone(),
        removed: if earlier.is_empty() { edits.removed.clone() } else { gone.cloned().collect() },
    })
}

fn not_red(now: &Suite, earlier: &BTreeMap<String, Status>, tests: &BTreeMap<String, Status>) -> Refusal {
    let runs = || now.0.iter().filter(|run| !is_lint(&run.command));
    let Some(run) = runs().find(|run| !run.is_clean()).or(runs().next()) else {
        return Refusal::new("no check runs tests, so none can be seen to fail");
    };
    let reason = if !run.is_accounted_for() {
        format!("`{}` failed without running a test, which is not red", run.command)
    } else if run.is_per_test() && tests.keys().all(|id| earlier.contains_key(id) || is_doc_test(id)) {
        "no new test ran (documentation tests do not count), and no changed test failed: see that the checks pick the new tests up".into()
    } else {
        "no new or changed test failed: the tests must fail until the behaviour is built".into()
    };
    Refusal::showing(run, reason)
}

/// What a task must show at the green gate, beyond what every task must.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand<'a> {
    /// Tests that must be reported as passed.
    pub pass: &'a [String],
    /// Earlier tests that may be gone.
    pub removed: &'a [String],
}

/// Judges finished work: `before` is the checks on the tip of the run branch, `now` with the work merged in.
pub fn green(before: &Suite, now: &Suite, demand: Demand) -> Result<(), Refusal> {
    if let Some(run) = now.0.iter().find(|run| !run.is_accounted_for()) {
        return Err(Refusal::of_check(run));
    }
    let (earlier, tests) = (before.tests(), now.tests());
    let moved_failures: Vec<&str> = earlier
        .iter()
        .filter(|(id, status)| **status == Status::Failed && !tests.contains_key(*id))
        .map(|(id, _)| own_name(id))
        .collect();
    let failed_before = |id: &String| {
        earlier.get(id).map_or(moved_failures.contains(&own_name(id)), |status| *status == Status::Failed)
    };
    let is_known = |id: &String| failed_before(id) && !demand.pass.contains(id);
    for run in &now.0 {
        let failed: Vec<_> = run
            .results
            .iter()
            .filter(|(id, status)| *status == Status::Failed && !is_known(id))
            .map(|(id, _)| id)
            .collect();
        if !failed.is_empty() {
            return Err(Refusal::showing(run, format!("tests failed: {}", some_of(&failed))));
        }
    }
    now.0.iter().find_map(Refusal::of_hidden_steps).map_or(Ok(()), Err)?;
    // A test that moved to another file or module is the same test under a new id.
    let mut arrived: HashMap<&str, usize> = HashMap::new();
    for (id, _) in tests.iter().filter(|(id, status)| {
        **status != Status::Skipped && !earlier.contains_key(*id) && !demand.pass.contains(id)
    }) {
        *arrived.entry(own_name(id)).or_default() += 1;
    }
    let mut moved =
        |id: &str| arrived.get_mut(own_name(id)).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
    let expected = earlier
        .iter()
        .filter(|(id, status)| **status != Status::Skipped && !demand.removed.contains(id))
        .map(|(id, _)| id);
    let mut lost: Vec<_> = demand.pass.iter().chain(expected).collect();
    lost.sort();
    lost.dedup();
    lost.retain(|id| tests.get(*id).map_or_else(|| !moved(id), |status| *status == Status::Skipped));
    match now.0.iter().find(|run| run.is_per_test()).or(now.0.first()) {
        Some(run) if !lost.is_empty() => {
            Err(Refusal::showing(run, format!("tests vanished or were skipped: {}", some_of(&lost))))
        }
        _ => Ok(()),
    }
}

impl Suite {
    /// The passing tests that are new since `before`, or that `edits` changed.
    pub fn newly_passing(&self, before: &Suite, edits: &TestEdits) -> Vec<String> {
        let earlier = before.tests();
        let is_new = |id: &String| !earlier.contains_key(id) || edits.rewrites(id);
        self.tests()
            .into_iter()
            .filter(|(id, status)| *status == Status::Passed && is_new(id))
            .map(|(id, _)| id)
            .collect()
    }

    /// The ids of the tests with these names.
    pub fn named(&self, names: &[String]) -> Vec<String> {
        self.tests().into_keys().filter(|id| names.iter().any(|name| name == own_name(id))).collect()
    }

    /// The ids of the passing tests that `name` names.
    pub fn passing_named(&self, name: &str) -> Vec<String> {
        let named = |id: &String| own_name(id) == own_name(name) || id == name;
        self.tests()
            .into_iter()
            .filter(|(id, status)| *status == Status::Passed && named(id))
            .map(|(id, _)| id)
            .collect()
    }
}
