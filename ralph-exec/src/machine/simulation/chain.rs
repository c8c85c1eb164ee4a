//! The landing chain and early starts, step by step.

use ralph_core::evidence::Refusal;

use super::properties::{limits, needing, task};
use super::runner::Dice;
use super::world::World;
use crate::model::Step::{
    Audit, Baseline, Build, Experiments, GreenGate, Land, Rebase, RedGate, Stack, Tests,
};
use crate::model::{End, GreenGateResult, Limits, Outcome, Rejection, Stage, Step, TaskEntry};

const TO_AUDIT: &[Step] = &[Tests, RedGate, Build, Experiments];

fn begun(plan: Vec<TaskEntry>, limits: Limits) -> World {
    let mut world = World::new(plan, limits);
    world.finish(None, Baseline);
    world
}

fn refusal() -> Outcome {
    Outcome::GreenGate(GreenGateResult::Refused(Rejection {
        refusal: Refusal::NothingChanged,
        head: "refused".into(),
        proposal: None,
    }))
}

/// T0, T1 and T2 are all being checked, in that order.
fn chain_of_three() -> World {
    let limits = Limits {
        check_jobs: 3,
        ..limits(3)
    };
    let mut world = begun((0..3).map(task).collect(), limits);
    for id in ["T0", "T1", "T2"] {
        world.finish_all(id, TO_AUDIT);
        world.finish_all(id, &[Audit, Stack]);
    }
    assert_eq!(world.machine.state.running(|step| step == GreenGate), 3);
    world
}

#[test]
fn a_pass_behind_the_head_lands_only_after_it() {
    let mut world = chain_of_three();
    world.finish(Some("T1"), GreenGate);
    assert_eq!(world.task("T1").job, None);
    world.finish_all("T0", &[GreenGate, Land]);
    world.finish(Some("T1"), Land);
    assert_eq!(world.landed.len(), 2);
}

#[test]
fn a_failure_behind_a_head_that_fails_too_costs_nothing() {
    let mut world = chain_of_three();
    world.end_with("T1", refusal());
    assert!(matches!(world.task("T2").stage, Stage::Queued { .. }));
    world.end_with("T0", refusal());

    world.run(Dice::default(), Dice::default());
    let attempts = ["T0", "T1", "T2"].map(|id| world.task(id).attempts);
    assert_eq!(attempts, [1, 0, 0]);
    assert_eq!(world.machine.state.ended, Some(End::Finished));
}

#[test]
fn a_failure_behind_the_head_is_judged_once_that_has_landed() {
    let mut world = chain_of_three();
    world.end_with("T1", refusal());
    assert_eq!(world.task("T1").job, None);
    world.finish_all("T0", &[GreenGate, Land]);
    world.end_with("T1", refusal());
    assert_eq!(world.task("T1").attempts, 1);
}

#[test]
fn work_that_started_early_outlasts_the_refusal_of_its_need() {
    let mut world = begun(vec![task(0), needing(1, 0)], limits(2));
    world.finish_all("T0", TO_AUDIT);
    world.finish_all("T1", &[Rebase, Tests, RedGate, Build]);
    world.finish_all("T0", &[Audit, Stack]);
    world.end_with("T0", refusal());
    assert_eq!(world.task("T1").job, None);

    world.run(Dice::default(), Dice::default());
    let mut launches = world.launches();
    launches.retain(|launch| launch.starts_with("T1"));
    assert_eq!(launches, ["T1 tests", "T1 build", "T1 audit"]);
    assert_eq!(world.machine.state.ended, Some(End::Finished));
}

#[test]
fn an_early_start_takes_no_agent_from_certain_work() {
    let mut plan = vec![task(0), needing(1, 0), needing(2, 1)];
    plan.extend((3..5).map(task));
    let mut world = begun(plan, limits(2));
    world.finish_all("T0", TO_AUDIT);
    world.finish_all("T3", TO_AUDIT);
    world.finish(Some("T3"), Audit);
    assert_eq!(world.launches().last().unwrap(), "T4 tests");
    assert_eq!(world.task("T1").stage, Stage::Waiting);
}

#[test]
fn nothing_starts_early_unless_the_budget_is_known_to_cover_the_plan() {
    let limits = Limits {
        max_cost: Some(100.0),
        ..limits(2)
    };
    let mut world = begun(vec![task(0), needing(1, 0)], limits);
    world.finish_all("T0", TO_AUDIT);
    assert_eq!(world.task("T1").stage, Stage::Waiting);
}
