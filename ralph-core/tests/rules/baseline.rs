//! The checks before any work, and on the merge with the user's branch.

use ralph_core::ProjectFolder;
use ralph_core::evidence::{Refusal, blame_plan, exit_code_checks, judge_baseline, judge_merge};
use ralph_core::results::{CheckRun, Suite};

use crate::facts::{
    did_not_build, exits, run, suite, timed_out, variant, verdict, with_later_steps,
};

#[test]
fn failing_tests_are_known_failures_and_any_other_red_check_stops_the_run() {
    for (now, expected) in [
        (run("+a"), "Sound"),
        (run("+a -known"), "Sound"),
        (with_later_steps("+a"), "Sound"),
        (with_later_steps("+a -known"), "Red"),
        (exits("ruff check", 1), "Red"),
        (did_not_build(), "Red"),
        (timed_out(), "Red"),
    ] {
        let judged = judge_baseline(&suite(now.clone()), None);
        assert_eq!(variant(&judged), expected, "{now:?}");
    }
}

#[test]
fn the_same_code_may_not_do_worse_than_it_did() {
    let earlier = suite(run("+a -known"));
    let other_command = CheckRun {
        command: "pytest -x".into(),
        ..run("-a")
    };
    for (now, expected) in [
        (run("+a -known"), "Sound"),
        (run("+a +known"), "Sound"),
        (other_command, "Sound"),
        (run("-a -known"), "WorseThanBefore"),
        (run("?a -known"), "WorseThanBefore"),
    ] {
        let judged = judge_baseline(&suite(now.clone()), Some(&earlier));
        assert_eq!(variant(&judged), expected, "{now:?}");
    }
}

#[test]
fn a_lint_is_not_said_to_be_judged_by_exit_code() {
    let runs = vec![run("+a"), exits("ruff check", 0), exits("sh test.sh", 0)];
    assert_eq!(exit_code_checks(&Suite::of(runs)), ["sh test.sh"]);
}

#[test]
fn a_check_that_names_the_plan_is_for_the_user_to_satisfy() {
    for (output, expected) in [
        ("[warn] PRD.md", "MayObjectToPlan"),
        ("[warn] src/a.js", "CheckFailed"),
    ] {
        let run = CheckRun {
            output: output.into(),
            ..exits("prettier --check .", 1)
        };
        let project = ProjectFolder::new("web/");
        let refusal = blame_plan(Refusal::of_check(&run), &["web/PRD.md".into()], &project);
        assert_eq!(variant(&refusal), expected);
    }
}

#[test]
fn a_merge_answers_only_for_what_neither_side_had() {
    let sides = Suite::of(vec![run("+a -ours +gone"), run("+a -theirs")]);
    for (merged, expected) in [
        (run("+a -ours -theirs"), "ok"),
        (run("-a -ours -theirs"), "TestsFailed"),
        (did_not_build(), "TestsDidNotLoad"),
    ] {
        assert_eq!(verdict(&judge_merge(&sides, &suite(merged))), expected);
    }
}
