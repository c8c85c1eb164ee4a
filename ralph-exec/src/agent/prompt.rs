//! What an agent is told.

use ralph_core::checklist::{Criterion, Kind};
use ralph_core::evidence::{Exception, ExceptionKind, Question, RefusalText, questions};
use ralph_core::prompts::Prompts;
use ralph_core::results::TestId;
use ralph_core::services::Service;
use ralph_core::{ProjectPath, RepoPath, TaskId};
use serde::Serialize;

use super::surroundings::{current_notes, other_tasks};
use crate::error::Result;
use crate::machine::{State, TaskState};
use crate::model::{BaselineStatus, Rules};

const MAX_LISTED_TESTS: usize = 40;

/// The variables of the prompts `tests`, `build`, `repair`, `dispute`, `audit` and `acceptance`, and
/// of the parts that they include. Users' templates name them, so they keep their names.
#[derive(Clone, Debug, Default, Serialize)]
pub struct PromptVariables {
    task: TaskText,
    kind: Kind,
    context: String,
    other_tasks: Vec<String>,
    checks: Vec<String>,
    services: Vec<ServiceText>,
    history: String,
    notes: Vec<String>,
    lasting_notes: Vec<String>,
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

#[derive(Clone, Debug, Serialize)]
struct ServiceText {
    name: String,
    command: String,
    /// The variable that holds its port.
    port: String,
}

impl From<&Service> for ServiceText {
    fn from(service: &Service) -> Self {
        Self {
            name: service.name.clone(),
            command: service.command.clone(),
            port: service.port_variable(),
        }
    }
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

/// What every prompt of a run is made from.
pub(crate) struct RunFacts<'a> {
    pub state: &'a State,
    pub rules: &'a Rules,
    /// What the plan says outside its tasks.
    pub context: String,
    /// The latest commits, one a line.
    pub history: String,
    pub lasting_notes: Vec<String>,
}

impl PromptVariables {
    /// The prompts that take these variables.
    pub const PROMPTS: [&str; 10] = [
        "tests",
        "build",
        "repair",
        "dispute",
        "audit",
        "acceptance",
        "brief",
        "rules",
        "services",
        "browser",
    ];

    fn of_run(run: RunFacts<'_>, task: Option<&TaskState>) -> Self {
        Self {
            context: run.context,
            other_tasks: other_tasks(run.state, task),
            checks: run
                .rules
                .checks
                .iter()
                .map(|check| check.command.clone())
                .collect(),
            services: run.rules.services.iter().map(ServiceText::from).collect(),
            history: run.history,
            notes: current_notes(run.state, task),
            lasting_notes: run.lasting_notes,
            founding: run.rules.baseline == BaselineStatus::EmptyProject,
            ..Self::default()
        }
    }

    pub(crate) fn for_acceptance(run: RunFacts<'_>, questions: &[Question]) -> Self {
        Self {
            questions: questions.into(),
            ..Self::of_run(run, None)
        }
    }

    pub(crate) fn new(
        run: RunFacts<'_>,
        task: &TaskState,
        text: TaskText,
        may_claim: bool,
    ) -> Self {
        let mut variables = Self {
            task: text,
            kind: task.entry.stated_basis().kind(),
            guidance: task.guidance.clone(),
            failure: task.failures.last().map(Failure::from),
            clean_start: true,
            may_claim,
            ..Self::of_run(run, Some(task))
        };
        if let Some(candidate) = task.stage.candidate() {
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
            other_tasks: vec![
                "T1 Parse ISO dates (done)".into(),
                "T3 Print a month".into(),
            ],
            checks: vec!["cargo test".into()],
            services: vec![ServiceText {
                name: "web".into(),
                command: "cargo run -- serve $PORT".into(),
                port: "RALPH_PORT_WEB".into(),
            }],
            lasting_notes: vec!["The tests need `TZ=UTC`.".into()],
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
