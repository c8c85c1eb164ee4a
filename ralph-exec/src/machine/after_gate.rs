//! What follows from the baseline, from each gate, and from a landing.

use ralph_core::CommitId;
use ralph_core::evidence::{Basis, Refusal};

use super::decisions::Decisions;
use super::task_state::TaskState;
use super::{added_tasks, attempts, dispute};
use crate::model::{
    AuditStatus, BaselineResult, BaselineStatus, Candidate, End, Event, ExperimentsResult,
    GreenGateResult, Penalty, RedGateResult, Rejection, Stage,
};

pub fn baseline(run: &mut Decisions, result: BaselineResult) {
    match result {
        BaselineResult::Sound { baseline, suite } => {
            run.emit(Event::Checked { baseline });
            for failure in suite
                .runs
                .iter()
                .take(1)
                .flat_map(|run| &run.failed_services)
            {
                let last_line = failure.output.lines().last().unwrap_or("");
                run.notice(format!(
                    "{failure}. Unless a task is to make it start, stop the run and mend its command. {last_line}"
                ));
            }
        }
        BaselineResult::Red {
            mut baseline,
            refusal,
        } if run.limits.mend => {
            baseline.status = BaselineStatus::Red;
            run.emit(Event::Checked { baseline });
            added_tasks::mend_checks(run, &refusal);
        }
        BaselineResult::Red { refusal, .. } => run.stop(End::Refused {
            refusal: refusal.text(),
        }),
    }
}

pub fn red(run: &mut Decisions, task: &TaskState, result: RedGateResult) {
    let Stage::RedGate {
        candidate,
        session,
        built,
    } = task.stage.clone()
    else {
        return;
    };
    match (result, built) {
        (
            RedGateResult::Red {
                commit,
                proof,
                built: rebuilt,
            },
            built,
        ) => {
            // From here on the tests are frozen: the work must pass them as they are in this commit.
            let candidate = Candidate {
                frozen: commit.clone(),
                basis: Basis::Red { proof },
                ..candidate.with_head(commit)
            };
            let stage = match rebuilt.zip(built) {
                // After a dispute the code is there already, and faces the referee's tests.
                Some((head, built)) => {
                    let candidate = Candidate {
                        last_words: built.last_words,
                        ..candidate.with_head(head)
                    };
                    Stage::for_finished_work(candidate, run.limits.audit)
                }
                None => Stage::Building { candidate, session },
            };
            run.move_to(&task.entry.id, stage);
        }
        (RedGateResult::Refused(rejection), Some(built)) => {
            let refusal = Refusal::RefereeRefused(Box::new(rejection.refusal));
            attempts::refuse(run, task, *built, &refusal);
        }
        (RedGateResult::Refused(rejection), None) => rejected(run, task, candidate, rejection),
    }
}

pub fn experiments(run: &mut Decisions, task: &TaskState, result: ExperimentsResult) {
    let Stage::Experimenting { candidate } = task.stage.clone() else {
        return;
    };
    match result {
        ExperimentsResult::Passed {
            exceptions,
            mutants,
        } => {
            let stage = Stage::Auditing {
                candidate,
                exceptions,
                mutants,
            };
            run.move_to(&task.entry.id, stage);
        }
        ExperimentsResult::Refused(rejection) => rejected(run, task, candidate, rejection),
    }
}

pub fn green(run: &mut Decisions, task: &TaskState, result: GreenGateResult) {
    let Some(candidate) = task.stage.candidate().cloned() else {
        return;
    };
    let ejected = |onto: &CommitId| Stage::Ejected {
        candidate: candidate.clone(),
        onto: onto.clone(),
        commit: match &task.stage {
            Stage::Checking { commit, .. } => Some(commit.clone()),
            _ => None,
        },
    };
    let onto = task.stage.onto().unwrap_or(run.state.opened_tip());
    let stage = match result {
        GreenGateResult::Stacked { onto, commit } => Stage::Checking {
            candidate,
            onto,
            commit,
        },
        GreenGateResult::Green { landing, .. } => Stage::Landing {
            candidate,
            landing,
            onto: onto.clone(),
        },
        GreenGateResult::Ejected { onto } => ejected(&onto),
        // What is ahead of it may be to blame.
        _ if !run.state.has_landed(onto) => ejected(onto),
        GreenGateResult::NeedsRepair { merged, refusal } => {
            attempts::record(run, task, &refusal, Penalty::Free);
            Stage::Repairing {
                candidate: *merged,
                unmerged: Some(Box::new(candidate)),
            }
        }
        GreenGateResult::NeedsAudit(exceptions) => match candidate.audit.passed() {
            Some(audit) => Stage::Auditing {
                mutants: audit.mutants.clone(),
                candidate: candidate.with_audit(AuditStatus::NotAsked),
                exceptions,
            },
            None => Stage::Experimenting { candidate },
        },
        GreenGateResult::Refused(rejection) => {
            rejected(run, task, candidate, rejection);
            return;
        }
    };
    run.move_to(&task.entry.id, stage);
}

fn rejected(run: &mut Decisions, task: &TaskState, refused: Candidate, rejection: Rejection) {
    let candidate = Candidate {
        last_words: refused.last_words.clone(),
        ..refused.with_head(rejection.head)
    };
    match rejection.proposal {
        Some(proposal) if dispute::may_ask_referee(task, &candidate) => {
            attempts::record(run, task, &rejection.refusal, Penalty::Dispute);
            run.move_to(
                &task.entry.id,
                Stage::Disputing {
                    candidate,
                    proposal,
                },
            );
        }
        _ => attempts::refuse(run, task, candidate, &rejection.refusal),
    }
}

pub fn landed(run: &mut Decisions, task: TaskState, notice: Option<String>) {
    let Stage::Landing { landing, .. } = task.stage else {
        return;
    };
    if let Some(text) = notice {
        run.notice(text);
    }
    run.move_to(&task.entry.id, Stage::Landed { landing });
}
