//! What an agent is told.

use ralph_core::checklist::Kind;
use ralph_core::evidence::Refusal;
use serde::Serialize;

use super::{Local, Work};
use crate::error::{Error, Result};
use crate::job::{Brief, Turn};
use crate::machine::{Basis, Draft, Footing, Stage, Standing, State, Step};
use crate::plan::Plan;

const MAX_LISTED_TESTS: usize = 40;
const RECENT_COMMITS: usize = 6;

/// The variables of the prompts `tests`, `build`, `repair` and `dispute`, and of the parts that they include.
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
    failing: Vec<String>,
    conflicts: Vec<String>,
    proposal: String,
}

#[derive(Clone, Debug, Default, Serialize)]
struct TaskText {
    id: String,
    title: String,
    detail: String,
    spec: String,
    verify: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
struct Failure {
    reason: String,
    output: String,
}

impl PromptVariables {
    /// The prompts that take these variables.
    pub const PROMPTS: [&str; 6] = ["tests", "build", "repair", "dispute", "brief", "rules"];

    /// Fixed values that reach every optional part of the prompts, for snapshots.
    pub fn sample() -> Self {
        let list = |item: &str| vec![item.to_owned()];
        Self {
            task: TaskText {
                id: "T2".into(),
                title: "Sort entries by date".into(),
                detail: "- files: src/sort.rs".into(),
                spec: "`sort(entries)` puts the oldest first.".into(),
                verify: list("cargo test sort"),
            },
            context: "# A diary\n\nEntries are kept in one file.".into(),
            checks: list("cargo test"),
            history: "1a2b3c4 Parse ISO dates".into(),
            notes: list("T1: dates are `diary::Date`"),
            guidance: list("Keep the sort stable."),
            failure: Some(Failure {
                reason: "tests failed: sorts_oldest_first".into(),
                output: "$ cargo test\nleft: [2, 1]".into(),
            }),
            may_claim: true,
            failing: list("sorts_oldest_first"),
            conflicts: list("src/lib.rs"),
            proposal: "-assert_eq!(days, [1, 2]);\n+assert_eq!(days, [2, 1]);".into(),
            ..Self::default()
        }
    }

    fn new(local: &Local, brief: &Brief, turn: &Turn, draft: &Draft, checks: &[String]) -> Self {
        let Brief { id, title, detail, spec, verify, context, .. } = brief.clone();

        let failing = if let Basis::Red { proof } = &draft.basis {
            proof.failed.iter().take(MAX_LISTED_TESTS).cloned().collect()
        } else {
            vec![]
        };
        Self {
            task: TaskText { id, title, detail, spec, verify },
            kind: draft.basis.kind(),
            context,
            checks: checks.into(),
            history: local.repo.objects.history(&draft.base, RECENT_COMMITS),
            notes: turn.notes.clone(),
            guidance: turn.guidance.clone(),
            failure: turn
                .failures
                .last()
                .cloned()
                .map(|Refusal { reason, output }| Failure { reason, output }),
            clean_start: draft.head == draft.frozen && draft.conflicts.is_none(),
            may_claim: turn.may_claim,
            failing,
            conflicts: draft.conflicts.clone().unwrap_or_default(),
            ..Self::default()
        }
    }
}

impl Work<'_> {
    pub fn prompt(&self, draft: &Draft, continued: bool) -> Result<String> {
        let job = self.job;
        let mut variables = PromptVariables::new(self.local, &job.brief, &job.turn, draft, &job.checks);
        (variables.continued, variables.founding) = (continued, job.footing == Footing::Empty);
        let mut name = job.step.to_string();
        if let Stage::Disputing { proposal, .. } = &job.turn.stage {
            // The output of the builder's run could show its implementation.
            (name, variables.proposal, variables.failure) = ("dispute".into(), proposal.clone(), None);
        }
        Ok(self.local.options.prompts.render(&name, variables)?)
    }
}

impl Local {
    /// Renders every agent prompt down each of its paths, so that a broken override fails before anything is spent.
    pub(super) fn check_prompts(&self) -> Result<()> {
        let prompts = &self.options.prompts;
        if !PromptVariables::PROMPTS.iter().any(|name| prompts.is_overridden(name)) {
            return Ok(());
        }
        for kind in [Kind::Behaviour, Kind::Coverage, Kind::Refactor, Kind::Chore] {
            let flipped = PromptVariables {
                continued: true,
                founding: true,
                clean_start: true,
                ..PromptVariables::sample()
            };
            for variables in [PromptVariables::default(), PromptVariables::sample(), flipped] {
                let variables = PromptVariables { kind, ..variables };
                PromptVariables::PROMPTS
                    .iter()
                    .try_for_each(|name| prompts.render(name, &variables).map(drop))?;
            }
        }
        Ok(())
    }

    pub fn preview(&self, plan: &Plan, state: &State, id: Option<&str>) -> Result<PromptVariables> {
        plan.require(id.map(String::from).as_slice())?;
        let is_wanted = |task: &&crate::TaskState| {
            id.map_or(task.entry.standing == Standing::Open && !task.is_in(), |id| {
                task.entry.id.eq_ignore_ascii_case(id)
            })
        };
        let task = state
            .tasks
            .iter()
            .find(is_wanted)
            .ok_or_else(|| Error::unready("no task is open", "Name one with `--task`"))?;
        let start = self.start_point().unwrap_or_default();
        let basis = task
            .entry
            .kind
            .filter(|kind| *kind != Kind::Behaviour)
            .map_or(Basis::Pending, |kind| Basis::Kind { kind, word: crate::Word::Plan });
        let draft = task.stage.draft().cloned().unwrap_or_else(|| Draft::at(&start, basis));
        let (brief, turn) = (
            plan.brief(state, Some(&task.entry.id), Step::Tests),
            Turn::of(task, state, &self.options.limits),
        );
        let founding = start.is_empty() || self.is_empty(&start, &brief.plan_paths)?;
        Ok(PromptVariables {
            founding,
            ..PromptVariables::new(self, &brief, &turn, &draft, &self.commands(&start).checks)
        })
    }
}
