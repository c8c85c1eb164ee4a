//! Acceptance: when a fresh agent tries the product as a whole, and what follows from its answers.

use std::collections::HashSet;

use ralph_core::CommitId;
use ralph_core::checklist::{Kind, Requirement};
use ralph_core::evidence::{
    AcceptanceVerdict, Basis, Fault, Finding, Question, acceptance_questions,
};
use ralph_core::text::some_of;

use super::added_tasks::{entry, free_id};
use super::after_audit::left_open;
use super::decisions::Decisions;
use super::service_failures;
use super::state::State;
use super::task_state::TaskState;
use crate::model::{
    AcceptanceResult, Candidate, Ending, Event, NewTask, Origin, Selection, Stage, Step, TaskEntry,
};

const MAX_FAULTED_ROUNDS: u32 = 3;
const MAX_UNANSWERED: u32 = 2;
/// A milestone comes after this many landings, unless the end is nearer than half as many.
const MILESTONE_LANDINGS: usize = 10;
/// The ids of the tasks that it adds read as ids in a plan, and as no requirement's.
const ID_PREFIX: &str = "FIX-";

/// Whether a round should start, as soon as an agent is free.
pub fn is_due(state: &State) -> bool {
    let rounds = &state.acceptance;
    if !rounds.is_wanted
        || rounds.has_seen_complete_product()
        || state.running(|step| step == Step::Acceptance) > 0
    {
        return false;
    }
    let is_unchosen = |task: &TaskState| task.entry.selection == Selection::Unchosen;
    let is_due = if state.is_all_built() {
        // The auditor of a lone task has seen all that there is.
        let has_faults = rounds.findings.iter().any(|finding| finding.is_fault);
        !state.requirements.is_empty() || has_faults || rounds.landings_since_complete() > 1
    } else {
        is_at_milestone(state)
    };
    is_due && !state.tasks.iter().any(is_unchosen)
}

fn is_at_milestone(state: &State) -> bool {
    if state.requirements.is_empty() || state.acceptance.unseen_landings() < MILESTONE_LANDINGS {
        return false;
    }
    let (done, total) = state.progress();
    let is_untried = |requirement: &&Requirement| {
        let subject = requirement.to_string();
        state
            .acceptance
            .findings
            .iter()
            .all(|finding| finding.subject != subject)
    };
    total - done >= MILESTONE_LANDINGS / 2 && built_requirements(state).iter().any(is_untried)
}

/// Those of which every task has landed.
fn built_requirements(state: &State) -> Vec<&Requirement> {
    let covered_by = |has_landed: bool| -> HashSet<&String> {
        let tasks = state.tasks.iter().filter(|task| task.is_required());
        let tasks = tasks.filter(|task| task.is_landed_or_ticked() == has_landed);
        tasks.flat_map(|task| &task.entry.covers).collect()
    };
    let (begun, unfinished) = (covered_by(true), covered_by(false));
    let is_built = |one: &&Requirement| begun.contains(&one.id) && !unfinished.contains(&one.id);
    state.requirements.iter().filter(is_built).collect()
}

/// Mending it would build what the user chose to leave out.
fn is_left_to_optional_tasks(state: &State, requirement: &Requirement) -> bool {
    let covering = || {
        let tasks = state.tasks.iter();
        tasks.filter(|task| task.entry.covers.contains(&requirement.id))
    };
    let is_optional = |task: &TaskState| {
        let selection = task.entry.selection;
        matches!(selection, Selection::Optional | Selection::SeemsOptional)
    };
    covering().next().is_some() && covering().all(is_optional)
}

/// What a round that starts now is asked.
pub fn questions(state: &State) -> Vec<Question> {
    if state.is_all_built() {
        let wanted = state.requirements.iter();
        let wanted = wanted.filter(|one| !is_left_to_optional_tasks(state, one));
        acceptance_questions(&Vec::from_iter(wanted), true)
    } else {
        acceptance_questions(&built_requirements(state), false)
    }
}

/// Why no further round may be paid for, if that is so.
pub fn limit_reached(state: &State) -> Option<&'static str> {
    if state.acceptance.faulted >= MAX_FAULTED_ROUNDS {
        Some(
            "three rounds of acceptance have found faults; run the same command again to mend the latest",
        )
    } else if state.acceptance.unanswered >= MAX_UNANSWERED {
        Some(
            "two agents tried the product and gave no verdict. An auditor must end with its answers as JSON; \
             mend or change it, or turn `review` off, and run again",
        )
    } else {
        None
    }
}

/// Why the run has not finished although its tasks are done, if it has not.
pub fn objection(state: &State) -> Option<String> {
    if !state.acceptance.is_wanted {
        return None;
    }
    let faults = state
        .acceptance
        .findings
        .iter()
        .filter(|finding| finding.is_fault);
    let unmet = Vec::from_iter(faults.map(|fault| format!("“{}”", fault.subject)));
    if is_due(state) {
        Some("the product has not been through acceptance; run the same command again".into())
    } else if unmet.is_empty() {
        None
    } else {
        Some(format!("acceptance found this unmet: {}", some_of(&unmet)))
    }
}

pub fn decide(run: &mut Decisions, agent: &str, result: AcceptanceResult) {
    match (result.verdict, result.launch.ending) {
        (Some(AcceptanceVerdict::Answered { findings, faults }), _) => {
            conclude(run, &result.tried, findings, faults)
        }
        (Some(AcceptanceVerdict::Unanswered(numbers)), _) => {
            let cause = left_open(&numbers);
            run.notice(format!("the acceptance gave no verdict: {cause}"));
        }
        (None, Ending::Failed(reason)) => {
            run.notice(format!("the acceptance gave no verdict: {reason}"))
        }
        (None, ending) => service_failures::decide(run, agent, ending),
    }
}

fn conclude(run: &mut Decisions, tried: &CommitId, mut findings: Vec<Finding>, faults: Vec<Fault>) {
    // What Ralph saw itself, such as a service that did not start, outweighs the agent's yes.
    findings.retain(|met| {
        faults
            .iter()
            .all(|fault| fault.finding.subject != met.subject)
    });
    // A person is asked only about the product as it will stay.
    let is_last_word = faults.is_empty() && run.state.is_all_built();
    let of_faults = faults.iter().map(|fault| fault.finding.clone());
    run.emit(Event::Reviewed {
        findings: faults.len(),
        left: vec![],
        answers: findings.iter().cloned().chain(of_faults).collect(),
    });
    for fault in faults {
        add_mend(run, tried, fault);
    }
    for doubt in findings
        .iter()
        .filter(|finding| finding.is_in_doubt && is_last_word)
    {
        let task = task_for(
            run.state,
            "Confirm",
            doubt,
            doubt.because.clone(),
            Kind::Manual,
        );
        if run
            .state
            .tasks
            .iter()
            .all(|known| known.entry.title() != task.title())
        {
            run.emit(Event::Added { task, before: None });
        }
    }
}

fn add_mend(run: &mut Decisions, tried: &CommitId, Fault { finding, red }: Fault) {
    let detail = format!(
        "An agent used the product, and found that this is not true: {}\n\n{}",
        finding.subject, finding.because
    );
    let mut task = task_for(run.state, "Mend", &finding, detail, Kind::Behaviour);
    let id = task.id.clone();
    let Some((frozen, proof)) = red else {
        // Its agent may find, as this one did, that no test can show it.
        task.kind = None;
        run.emit(Event::Added { task, before: None });
        return;
    };
    run.emit(Event::Added { task, before: None });
    let candidate = Candidate {
        frozen: frozen.clone(),
        ..Candidate::new(tried, Basis::Red { proof }).with_head(frozen)
    };
    run.move_to(&id, Stage::for_fresh_agent(candidate));
}

fn task_for(state: &State, verb: &str, finding: &Finding, detail: String, kind: Kind) -> TaskEntry {
    let mut requirements = state.requirements.iter();
    let requirement = requirements.find(|one| one.to_string() == finding.subject);
    let title = match requirement {
        Some(Requirement { id, text }) => format!("{verb} {id}: {text}"),
        None => {
            let because = &finding.because;
            let first_sentence = because
                .split_once(". ")
                .map_or(&**because, |(first, _)| first);
            format!("{verb}: {first_sentence}")
        }
    };
    let task = NewTask {
        title,
        detail,
        kind,
    };
    TaskEntry {
        covers: Vec::from_iter(requirement.map(|one| one.id.clone())),
        ..entry(free_id(state, ID_PREFIX), task, Origin::Acceptance)
    }
}
