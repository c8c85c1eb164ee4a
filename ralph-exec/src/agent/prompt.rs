//! What an agent is told.

use ralph_core::checklist::{Criterion, Kind};
use ralph_core::checks::Check;
use ralph_core::evidence::{Exception, ExceptionKind, Question, RefusalText, questions};
use ralph_core::prompts::Prompts;
use ralph_core::results::TestId;
use ralph_core::{ProjectPath, RepoPath, TaskId};
use serde::Serialize;

use crate::error::Result;
use crate::machine::TaskState;
use crate::model::Candidate;

const MAX_LISTED_TESTS: usize = 40;

/// The variables of the prompts `tests`, `build`, `repair`, `dispute` and `audit`, and of the parts
/// that they include. Users' templates name them, so they keep their names.
#[derive(Clone, Debug, Default, Serialize)]
pub struct PromptVariables {
    task: TaskText,
    kind: Kind,
    context: String,
    checks: Vec<String>,
    history: String,
    notes: Vec<String>,
    guidance: Vec<String>,
    failure: Option<Failure>,
    clean_start: bool,
    may_claim: bool,
    founding: bool,
    continued: bool,
    failing: Vec<TestId>,
    frozen_files: Vec<ProjectPath>,
    red_output: String,
    conflicts: Vec<RepoPath>,
    proposal: String,
    diff: String,
    last_words: String,
    survivors: Vec<String>,
    questions: Vec<Question>,
}

/// A task, in the words of the plan.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct TaskText {
    pub id: TaskId,
    pub title: String,
    /// What stands under its title.
    pub detail: String,
    pub spec: String,
    pub verify: Vec<String>,
    /// From its own text and from its spec.
    pub criteria: Vec<Criterion>,
}

/// A refusal with both its fields always present, since templates may use either.
#[derive(Clone, Debug, Serialize)]
struct Failure {
    reason: String,
    output: String,
}

impl From<&RefusalText> for Failure {
    fn from(refusal: &RefusalText) -> Self {
        Self {
            reason: refusal.reason.clone(),
            output: refusal.output.clone(),
        }
    }
}

/// What a prompt is made from.
pub(crate) struct PromptFacts<'a> {
    pub task: &'a TaskState,
    pub text: TaskText,
    /// What the plan says outside its tasks.
    pub context: String,
    /// The work so far, if there is any.
    pub candidate: Option<&'a Candidate>,
    pub checks: &'a [Check],
    /// The latest commits, one a line.
    pub history: String,
    pub notes: Vec<String>,
    pub project_is_empty: bool,
    pub may_claim: bool,
}

impl PromptVariables {
    /// The prompts that take these variables.
    pub const PROMPTS: [&str; 7] = [
        "tests", "build", "repair", "dispute", "audit", "brief", "rules",
    ];

    pub(crate) fn new(facts: PromptFacts<'_>) -> Self {
        let task = facts.task;
        let checks = facts.checks.iter();
        let mut variables = Self {
            task: facts.text,
            kind: task.entry.stated_basis().kind(),
            context: facts.context,
            checks: checks.map(|check| check.command.clone()).collect(),
            history: facts.history,
            notes: facts.notes,
            guidance: task.guidance.clone(),
            failure: task.failures.last().map(Failure::from),
            clean_start: true,
            may_claim: facts.may_claim,
            founding: facts.project_is_empty,
            ..Self::default()
        };
        if let Some(candidate) = facts.candidate {
            variables.kind = candidate.basis.kind();
            variables.clean_start = candidate.head == candidate.frozen && !candidate.is_repair();
            variables.conflicts = candidate.conflicted_files().into();
            variables.last_words.clone_from(&candidate.last_words);
            if let Some(proof) = candidate.basis.red_proof() {
                let listed = proof.failed.iter().take(MAX_LISTED_TESTS);
                variables.failing = listed.cloned().collect();
                variables.frozen_files =
                    proof.files.iter().take(MAX_LISTED_TESTS).cloned().collect();
                // The refusal shows the same output if an auditor's test has just failed.
                if task
                    .failures
                    .last()
                    .is_none_or(|failure| failure.output != proof.output)
                {
                    variables.red_output.clone_from(&proof.output);
                }
            }
        }
        variables
    }

    /// For the conversation that wrote the tests, which knows the task already.
    pub(crate) fn continued(self) -> Self {
        Self {
            continued: true,
            ..self
        }
    }

    pub(crate) fn for_dispute(self, proposal: &str) -> Self {
        Self {
            proposal: proposal.into(),
            ..self
        }
    }

    pub(crate) fn for_audit(
        self,
        diff: String,
        survivors: &[String],
        questions: &[Question],
    ) -> Self {
        Self {
            diff,
            survivors: survivors.into(),
            questions: questions.into(),
            ..self
        }
    }

    pub(crate) fn task(&self) -> &TaskText {
        &self.task
    }

    /// Fixed values that reach every optional part of the prompts, for snapshots.
    pub fn sample() -> Self {
        Self {
            task: TaskText {
                id: "T2".into(),
                title: "Sort entries by date".into(),
                detail: "- files: src/sort.rs".into(),
                spec: "`sort(entries)` puts the oldest first.".into(),
                verify: vec!["cargo test sort".into()],
                criteria: vec!["The oldest entry comes first".into()],
            },
            context: "# A diary\n\nEntries are kept in one file.".into(),
            checks: vec!["cargo test".into()],
            history: "1a2b3c4 Parse ISO dates".into(),
            notes: vec!["T1: dates are `diary::Date`".into()],
            guidance: vec!["Keep the sort stable.".into()],
            failure: Some(Failure {
                reason: "tests failed: sorts_oldest_first".into(),
                output: "$ cargo test\nleft: [2, 1]".into(),
            }),
            may_claim: true,
            failing: vec!["sorts_oldest_first".into()],
            frozen_files: vec!["tests/sort.rs".into()],
            red_output: "$ cargo test\nleft: []".into(),
            diff: "-    vec![]\n+    entries.sort_by_key(|entry| entry.date);".into(),
            last_words: "Entries are now sorted.".into(),
            survivors: vec!["src/sort.rs:4: `<` became `<=`".into()],
            questions: questions(
                "",
                &["The oldest entry comes first".into()],
                &[sample_exception()],
            ),
            conflicts: vec!["src/lib.rs".into()],
            proposal: "-assert_eq!(days, [1, 2]);\n+assert_eq!(days, [2, 1]);".into(),
            ..Self::default()
        }
    }

    /// Renders every agent prompt down each of its paths, so that a broken override fails before
    /// anything is spent.
    pub(crate) fn try_overrides(prompts: &Prompts) -> Result<()> {
        if !Self::PROMPTS.iter().any(|name| prompts.is_overridden(name)) {
            return Ok(());
        }
        let with_switches_on = Self {
            continued: true,
            founding: true,
            clean_start: true,
            ..Self::sample()
        };
        let samples = [Self::default(), Self::sample(), with_switches_on];
        for kind in [Kind::Behaviour, Kind::Coverage, Kind::Refactor, Kind::Chore] {
            for mut variables in samples.clone() {
                variables.kind = kind;
                for name in Self::PROMPTS {
                    prompts.render(name, &variables)?;
                }
            }
        }
        Ok(())
    }
}

fn sample_exception() -> Exception {
    Exception {
        kind: ExceptionKind::ChangedExpectation,
        tests: vec!["lists_as_written".into()],
        files: vec!["tests/list.rs".into()],
        output: "$ cargo test\nleft: [1, 2]".into(),
        stands_unaudited: false,
    }
}
