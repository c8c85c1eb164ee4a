//! What follows from the baseline, from each gate, and from a landing.

use ralph_core::evidence::Basis;

use super::decisions::Decisions;
use super::task_state::TaskState;
use super::{added_tasks, attempts, dispute};
use crate::model::{
    BaselineResult, BaselineStatus, Candidate, End, Event, GreenGateResult, Penalty, RedGateResult,
    Stage,
};

pub fn baseline(run: &mut Decisions, result: BaselineResult) {
    match result {
        BaselineResult::Sound { baseline, .. } => run.emit(Event::Checked { baseline }),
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
        (RedGateResult::Red { commit, proof }, built) => {
            // From here on the tests are frozen: any edit to them is put back to this commit.
            let candidate = Candidate {
                frozen: commit.clone(),
                head: commit,
                basis: Basis::Red { proof },
                ..candidate
            };
            let stage = match built {
                // After a dispute the code is there already, and faces the referee's tests.
                Some(built) => Stage::Queued {
                    candidate: candidate.with_head(built.head),
                },
                None => Stage::Building { candidate, session },
            };
            run.move_to(&task.entry.id, stage);
        }
        (RedGateResult::Refused(_), Some(built)) => dispute::uphold_tests(run, task, *built),
        (RedGateResult::Refused(refusal), None) => attempts::refuse(run, task, candidate, &refusal),
    }
}

pub fn green(run: &mut Decisions, task: &TaskState, result: GreenGateResult) {
    let Stage::Queued { candidate } = task.stage.clone() else {
        return;
    };
    let stage = match result {
        GreenGateResult::Green { landing, .. } => Stage::Landing {
            candidate,
            landing,
            onto: run.state.opened_tip().clone(),
        },
        GreenGateResult::NeedsRepair { merged, refusal } => {
            attempts::record(run, task, &refusal, Penalty::Free);
            Stage::Repairing {
                candidate: merged,
                unmerged: Some(Box::new(candidate)),
            }
        }
        GreenGateResult::Refused {
            refusal,
            proposal: Some(proposal),
        } if dispute::may_ask_referee(task, &candidate) => {
            attempts::record(run, task, &refusal, Penalty::Dispute);
            Stage::Disputing {
                candidate,
                proposal,
            }
        }
        GreenGateResult::Refused { refusal, .. } => {
            attempts::refuse(run, task, candidate, &refusal);
            return;
        }
    };
    run.move_to(&task.entry.id, stage);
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
