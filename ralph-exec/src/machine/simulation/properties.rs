//! What holds for every run, and the order in which work starts.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ralph_core::checklist::Requirement;
use ralph_core::evidence::Refusal;

use super::runner::Dice;
use super::world::World;
use crate::machine::input::Input;
use crate::model::{
    End, Ending, Event, Limits, Outcome, RedGateResult, Rejection, Step, TaskEntry,
};

pub fn task(number: usize) -> TaskEntry {
    TaskEntry {
        id: format!("T{number}").into(),
        ..TaskEntry::default()
    }
}

pub fn needing(number: usize, need: usize) -> TaskEntry {
    TaskEntry {
        needs: vec![task(need).id],
        ..task(number)
    }
}

fn changing(number: usize, file: &str) -> TaskEntry {
    TaskEntry {
        files: vec![file.into()],
        ..task(number)
    }
}

pub fn limits(jobs: usize) -> Limits {
    Limits {
        jobs,
        ..Limits::default()
    }
}

/// Up to seven tasks. Each needs an earlier one, follows the one before it, or names a file.
fn plans() -> impl Strategy<Value = Vec<TaskEntry>> {
    let entry = |(number, (link, other)): (usize, (u8, usize))| match link {
        0 if number > 0 => needing(number, other % number),
        1 if number > 0 => TaskEntry {
            after: vec![task(number - 1).id],
            ..task(number)
        },
        _ => changing(number, ["a", "b"][other % 2]),
    };
    vec((0..3_u8, 0..8_usize), 1..8)
        .prop_map(move |links| links.into_iter().enumerate().map(entry).collect())
}

proptest! {
    #![proptest_config(Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_run_ends_and_lands_only_verified_work_once(
        plan in plans(),
        jobs in 1..5_usize,
        check_jobs in 1..5_usize,
        audit in any::<bool>(),
        faults in vec(any::<u8>(), 0..600),
        order in vec(any::<u8>(), 200),
    ) {
        let mut world = World::new(plan, Limits { audit, check_jobs, ..limits(jobs) });
        world.run(Dice(faults), Dice(order));

        let state = &world.machine.state;
        let mut required = state.tasks.iter().filter(|task| task.is_required());
        let all_landed = required.all(|task| world.landed.contains(&task.entry.id) && !task.is_in_doubt());
        let is_unmet = state.acceptance.findings.iter().any(|finding| finding.is_fault);
        let was_tried = !audit || world.landed.len() < 2 || state.acceptance.has_seen_complete_product();
        prop_assert_eq!(state.ended == Some(End::Finished), all_landed && was_tried && !is_unmet);
        if let Some(End::Stopped { reason }) = &state.ended {
            prop_assert!(!reason.contains("time limit"), "the run was stuck");
        }
    }

    #[test]
    fn a_run_with_no_fault_finishes_with_three_launches_a_task(
        plan in plans(),
        jobs in 1..5_usize,
        order in vec(any::<u8>(), 200),
    ) {
        let tasks = plan.len();
        let mut world = World::new(plan, limits(jobs));
        world.run(Dice::default(), Dice(order));

        prop_assert_eq!(&world.machine.state.ended, &Some(End::Finished));
        prop_assert_eq!(world.landed.len(), tasks);
        prop_assert_eq!(world.launches().len(), 3 * tasks);
    }
}

#[test]
fn the_longest_chain_starts_first_and_shared_files_take_turns() {
    let plan = vec![
        changing(0, "src/a.rs"),
        changing(1, "docs"),
        changing(2, "src/*.rs"),
        needing(3, 2),
        task(4),
    ];
    let mut world = World::new(plan, limits(2));
    world.finish(None, Step::Baseline);
    assert_eq!(world.launches(), ["T2 tests", "T1 tests"]);
}

#[test]
fn a_running_gate_reserves_an_agent_but_a_task_that_waits_for_one_does_not() {
    let one_gate_at_a_time = Limits {
        check_jobs: 1,
        ..limits(2)
    };
    let mut world = World::new((0..4).map(task).collect(), one_gate_at_a_time);
    world.finish(None, Step::Baseline);

    world.finish(Some("T0"), Step::Tests);
    assert_eq!(world.launches(), ["T0 tests", "T1 tests"]);

    world.finish(Some("T1"), Step::Tests);
    assert_eq!(world.launches()[2..], ["T2 tests"]);

    world.finish(Some("T0"), Step::RedGate);
    assert_eq!(world.launches()[3..], ["T0 build"]);
}

#[test]
fn an_agent_that_cannot_start_is_tried_twice_more_whatever_outages_came_before() {
    let mut world = World::new(vec![task(0)], limits(1));
    world.finish(None, Step::Baseline);
    for _ in 0..3 {
        world.end_next_agent(Ending::Outage("down".into()));
    }
    for _ in 0..3 {
        assert!(world.machine.state.is_open());
        world.end_next_agent(Ending::Fault("no such flag".into()));
    }
    let state = &world.machine.state;
    assert!(matches!(state.ended, Some(End::Failed { .. })));
    assert_eq!(state.tasks[0].attempts, 0);
}

#[test]
fn no_agent_waits_for_a_slow_gate_while_other_work_is_as_urgent() {
    for (gate_seconds, next_launch) in [(1, None), (60, Some("T2 tests"))] {
        let mut world = World::new((0..3).map(task).collect(), limits(2));
        world.finish(None, Step::Baseline);
        world.pass_seconds(100);
        world.finish(Some("T0"), Step::Tests);
        world.pass_seconds(gate_seconds);
        world.finish(Some("T0"), Step::RedGate);

        world.finish(Some("T1"), Step::Tests);
        assert_eq!(world.launches()[2], "T0 build");
        assert_eq!(world.launches().get(3).map(String::as_str), next_launch);
    }
}

#[test]
fn the_same_refusal_twice_running_goes_to_the_planner_if_there_is_one() {
    for (second, replan, next) in [
        (Refusal::NoTestWritten, true, Step::Replan),
        (Refusal::NoTestWritten, false, Step::Tests),
        (Refusal::NothingChanged, true, Step::Tests),
    ] {
        let mut world = World::new(
            vec![task(0)],
            Limits {
                replan,
                ..limits(1)
            },
        );
        world.finish(None, Step::Baseline);
        for refusal in [Refusal::NoTestWritten, second] {
            world.finish(Some("T0"), Step::Tests);
            let rejection = Rejection {
                refusal,
                head: "refused".into(),
                proposal: None,
            };
            world.end_with("T0", Outcome::RedGate(RedGateResult::Refused(rejection)));
        }
        assert_eq!(world.machine.state.tasks[0].stage.step(), Some(next));
    }
}

#[test]
fn mutants_never_take_the_last_place_from_the_landing_queue() {
    let mut world = World::new((0..3).map(task).collect(), limits(3));
    world.finish(None, Step::Baseline);
    for step in [Step::Tests, Step::RedGate, Step::Build] {
        for task in ["T0", "T1", "T2"] {
            world.finish(Some(task), step);
        }
    }
    for step in [
        Step::Experiments,
        Step::Audit,
        Step::Stack,
        Step::GreenGate,
        Step::Land,
    ] {
        world.finish(Some("T0"), step);
    }
    assert!(world.landed.contains("T0"));
}

#[test]
fn a_long_plan_is_tried_at_a_milestone_and_at_its_end() {
    let covering = |number: usize| TaskEntry {
        covers: vec![format!("R{}", number / 9)],
        ..task(number)
    };
    let requirement = |id: &str| Requirement {
        id: id.into(),
        text: String::new(),
    };
    let mut world = World::new((0..18).map(covering).collect(), limits(1));
    world.feed(Input::Facts(vec![Event::Specified {
        title: String::new(),
        requirements: vec![requirement("R0"), requirement("R1")],
    }]));
    world.run(Dice::default(), Dice::default());

    let mut landings = 0;
    let mut rounds = vec![];
    for (event, _) in &world.journal {
        match event {
            Event::Started {
                step: Step::Land, ..
            } => landings += 1,
            Event::Reviewed { .. } => rounds.push(landings),
            _ => {}
        }
    }
    assert_eq!(rounds, [10, 18]);
}
