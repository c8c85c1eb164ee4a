//! Waiting out an agent's service. None of this spends an attempt.

use jiff::{SignedDuration, Timestamp};

use super::decisions::Decisions;
use crate::model::{End, Ending, Event, Limits, UNSTATED_USAGE_LIMIT, WaitCause};

const MAX_FAULTS: u32 = 2;
const SECOND: SignedDuration = SignedDuration::from_secs(1);
/// How far the service's clock may be behind this machine's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(5);

/// What follows from an `ending` that is no fault of the task's.
pub fn decide(run: &mut Decisions, agent: &str, ending: Ending) {
    match ending {
        Ending::UsageLimit { until, message } => usage_limit(run, agent, until, message),
        Ending::Outage(message) => back_off(run, agent, WaitCause::Outage, message),
        Ending::Fault(message) => back_off(run, agent, WaitCause::Fault, message),
        Ending::Fatal(reason) => run.stop(End::Failed { reason }),
        Ending::Done | Ending::Failed(_) | Ending::Cancelled => {}
    }
}

fn usage_limit(run: &mut Decisions, agent: &str, reset: Option<Timestamp>, message: String) {
    // A reset that has passed already must not turn into a busy loop.
    let until = match reset {
        Some(reset) if reset > run.now - CLOCK_SKEW => reset.max(run.now + SECOND),
        _ => run.now + UNSTATED_USAGE_LIMIT,
    };
    // Agents that work side by side meet the same limit, and it is reported once.
    let known = run.state.waits.get(agent);
    if known.is_none_or(|wait| wait.until + SECOND <= until) {
        wait(run, agent, until, WaitCause::UsageLimit, message);
    }
}

fn back_off(run: &mut Decisions, agent: &str, cause: WaitCause, message: String) {
    if run.state.is_waiting(agent, run.now) {
        return;
    }
    let so_far = run.state.service_failures;
    let (failures, limit) = if cause == WaitCause::Outage {
        (so_far.outages, Limits::MAX_OUTAGES)
    } else {
        (so_far.faults, MAX_FAULTS)
    };
    if failures >= limit {
        let reason = format!(
            "{agent} keeps failing: {message}. \
             Run it by hand to see why, then run the same command again"
        );
        run.stop(End::Failed { reason });
        return;
    }
    let until = run.now.checked_add(run.limits.wait_after(failures));
    wait(run, agent, until.unwrap_or(Timestamp::MAX), cause, message);
}

fn wait(run: &mut Decisions, agent: &str, until: Timestamp, cause: WaitCause, message: String) {
    run.emit(Event::Waiting {
        agent: agent.into(),
        until,
        cause,
        message,
    });
}
