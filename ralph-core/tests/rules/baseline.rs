//! The checks before any work, and on a merge with the user's branch.

use ralph_core::ProjectFolder;
use ralph_core::checks::Check;
use ralph_core::evidence::{BaselineVerdict, MergeFacts, blame_plan, judge_baseline, judge_merge};
use ralph_core::results::{Status, TestId};

use crate::task::{PROJECT, Task, name_of, refusal};
use crate::toy_lab::ToyLab;

const KNOWN: &str = "tests/test_bad.py <- bad: fail";
const TEST_ONE: &str = "tests/test_one.py::test_one";

fn describe(verdict: BaselineVerdict) -> String {
    match verdict {
        BaselineVerdict::Sound => "sound".into(),
        BaselineVerdict::Red(refusal) => name_of(&refusal),
        BaselineVerdict::WorseThanBefore(refusal) => format!("worse: {}", name_of(&refusal)),
    }
}

#[test]
fn work_starts_only_if_the_checks_exit_0_without_their_known_failures() {
    for (checks, project, expected, known_failures) in [
        ("pytest", "", "sound", 0),
        ("pytest", KNOWN, "sound", 1),
        ("pytest", "src/one.py <- flaky", "sound", 0),
        (
            "pytest",
            "tests/test_bad.py <- a: fail; b: fail; c: pass | pytest.ini <- -x",
            "sound",
            2,
        ),
        ("pytest --deaf", KNOWN, "FailsBehindKnownFailures", 1),
        ("sh test.sh", KNOWN, "CheckFailed", 0),
        ("pytest", "-src/one.py", "TestsDidNotLoad", 0),
    ] {
        let Task {
            lab, rules, work, ..
        } = Task::new(checks, project);
        let (verdict, suite) = judge_baseline(&lab, &work.base, &rules.checks, None, &[]).unwrap();
        assert_eq!(describe(verdict), expected, "{checks}: {project}");
        assert_eq!(
            suite.tests_with(Status::Failed).len(),
            known_failures,
            "{project}"
        );
    }
}

#[test]
fn what_passed_earlier_or_ticked_a_box_is_no_known_failure() {
    let Task {
        lab, rules, work, ..
    } = Task::new("pytest", KNOWN);
    let (_, earlier) = judge_baseline(&lab, &work.base, &rules.checks, None, &[]).unwrap();
    let ticked = [TestId::from(TEST_ONE)];
    for (edits, earlier, ticked, expected) in [
        ("", Some(&earlier), &ticked[..], "sound"),
        ("src/one.py <- 0", None, &[], "sound"),
        ("src/one.py <- 0", None, &ticked, "TickedTestsFail"),
        ("src/one.py <- 0", Some(&earlier), &[], "worse: TestsFailed"),
        (
            "tests/test_one.py <- one: skip",
            Some(&earlier),
            &[],
            "worse: TestsLost",
        ),
    ] {
        let now = lab.commit(Some(&work.base), edits);
        let (verdict, _) = judge_baseline(&lab, &now, &rules.checks, earlier, ticked).unwrap();
        assert_eq!(describe(verdict), expected, "{edits}");
    }
}

#[test]
fn a_check_that_names_the_plan_is_for_the_user_to_satisfy() {
    let Task {
        lab, rules, work, ..
    } = Task::new("lint", "PRD.md <- ugly");
    let (BaselineVerdict::Red(refusal), _) =
        judge_baseline(&lab, &work.base, &rules.checks, None, &[]).unwrap()
    else {
        panic!("the check passes");
    };
    for (plan, expected) in [("printed", "MayObjectToPlan"), ("PRD.md", "CheckFailed")] {
        let blamed = blame_plan(refusal.clone(), &[plan.into()], &ProjectFolder::default());
        assert_eq!(name_of(&blamed), expected);
    }
}

#[test]
fn a_merge_may_break_nothing_that_held_on_both_sides_and_no_ticked_task() {
    // The user's edits, what else the merge does, whether a task was ticked on `test_one`.
    for (users, merge, is_ticked, expected) in [
        (KNOWN, "", true, "ok"),
        ("-tests/test_one.py", "", true, "ok"),
        ("src/one.py <- 0", "", false, "ok"),
        ("src/one.py <- 0", "", true, "TickedTestsFail"),
        ("README.md <- x", "src/one.py <- 0", false, "TestsFailed"),
        ("verify.sh <- false", "", false, "VerifyFailed"),
    ] {
        let lab = ToyLab::default();
        let landed = lab.commit(None, &format!("{PROJECT} | verify.sh <- true"));
        let head = lab.commit(Some(&landed), users);
        let facts = MergeFacts {
            merged: &lab.commit(Some(&head), merge),
            sides: &[head, landed],
            checks: &[Check::new("pytest")],
            ticked_tests: &Vec::from_iter(is_ticked.then(|| TEST_ONE.into())),
            verify: &[Check::new("sh verify.sh")],
        };
        let verdict = judge_merge(&lab, &facts)
            .map_or_else(|error| name_of(&refusal(error)), |()| "ok".into());
        assert_eq!(verdict, expected, "{users}");
    }
}
