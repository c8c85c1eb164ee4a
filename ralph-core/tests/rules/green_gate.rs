//! What finished work must show, for each of the grounds on which it may land.

use ralph_core::ProjectPath;
use ralph_core::checklist::Kind;
use ralph_core::evidence::{
    Basis, Evidence, GreenGate, Proof, Refusal, TaskScope, TestEdits, WaivedBy,
    judge_changed_checks, judge_frozen_tests, judge_work_left, require_checks,
};
use ralph_core::results::{CheckRun, Suite};

use crate::facts::{
    PYTHON, change, did_not_build, edits, exits, planned, python_edits, red, run, suite, task,
    timed_out, verdict, with_later_steps, with_new_test,
};

/// All that the gate is told. A row sets only what it is about.
struct Facts {
    title: &'static str,
    basis: Basis,
    edits: TestEdits,
    before: CheckRun,
    now: CheckRun,
    verify: Vec<CheckRun>,
}

impl Facts {
    fn new(basis: Basis, before: CheckRun, now: CheckRun) -> Self {
        Self {
            title: "Tidy",
            basis,
            edits: TestEdits::default(),
            before,
            now,
            verify: vec![],
        }
    }

    fn judge(self) -> Result<Proof, Refusal> {
        let task = TaskScope {
            verify: self.verify.iter().map(|run| run.command.clone()).collect(),
            ..task(self.title, &[])
        };
        let gate = GreenGate {
            task: &task,
            basis: &self.basis,
            edits: &self.edits,
            before: &suite(self.before),
        };
        gate.judge_checks(&suite(self.now))?
            .judge_verify(&Suite::of(self.verify))
    }
}

fn script(code: i32) -> CheckRun {
    exits("sh test.sh", code)
}

fn already_done(tests: &[&str]) -> Basis {
    let tests = tests.iter().map(|name| name.to_string()).collect();
    Basis::AlreadyDone { tests }
}

#[test]
fn the_red_tests_must_pass_and_no_earlier_test_may_do_worse() {
    for (now, expected) in [
        (run("+a/old -a/known +a/new"), "ok"),
        (run("+b/old +a/known +a/new"), "ok"),
        (run("+a/old -b/known +a/new"), "ok"),
        (run("+a/old -a/known -a/new"), "tests failed: a › new"),
        (run("-a/old -a/known +a/new"), "tests failed: a › old"),
        (
            run("+a/old -a/off -a/known +a/new"),
            "tests failed: a › off",
        ),
        (
            run("?a/old -a/known +a/new"),
            "tests vanished or were skipped: a › old",
        ),
        (
            run("-a/known +a/new"),
            "tests vanished or were skipped: a › old",
        ),
        (
            run("+a/old +a/new"),
            "tests vanished or were skipped: a › known",
        ),
        (
            run("+a/old -a/known"),
            "tests vanished or were skipped: a › new",
        ),
        (timed_out(), "`pytest` ran out of time"),
        (
            did_not_build(),
            "the tests did not build or load: tests/test_m.py",
        ),
        (script(3), "`sh test.sh` failed with exit status 3"),
    ] {
        let facts = Facts::new(red(&["a › new"]), run("+a/old -a/known ?a/off"), now);
        match facts.judge() {
            Ok(proof) => {
                assert_eq!(expected, "ok");
                assert_eq!(proof.tests, ["a › new"]);
            }
            Err(refusal) => assert_eq!(refusal.to_string(), expected),
        }
    }
}

#[test]
fn a_known_failure_may_not_hide_later_steps() {
    let facts = Facts::new(
        red(&["new"]),
        run("-known"),
        with_later_steps("-known +new"),
    );
    assert_eq!(verdict(&facts.judge()), "LaterStepsHidden");
}

#[test]
fn each_basis_gives_its_own_level_of_evidence() {
    let by_plan = Some(WaivedBy::Plan);
    for (basis, evidence, waived_by) in [
        (red(&["test_new"]), Evidence::RedGreen, None),
        (red(&[]), Evidence::RedGreenExitCode, None),
        (planned(Kind::Coverage), Evidence::Coverage, by_plan),
        (planned(Kind::Refactor), Evidence::Refactor, by_plan),
        (planned(Kind::Chore), Evidence::ChecksOnly, by_plan),
        (
            already_done(&["test_old"]),
            Evidence::AlreadyDone,
            Some(WaivedBy::Agent),
        ),
    ] {
        let facts = Facts {
            edits: with_new_test(),
            ..Facts::new(basis, run("+test_old"), run("+test_old +test_new"))
        };
        let proof = facts.judge().unwrap();
        assert_eq!(proof.evidence, evidence);
        assert_eq!(proof.waived_by, waived_by);
    }
    let no_grounds = Facts::new(Basis::Pending, run("+test_old"), run("+test_old"));
    assert_eq!(no_grounds.judge(), Err(Refusal::NeverRed));
}

#[test]
fn a_verify_command_must_pass_and_run_a_test() {
    let selected = |tests| CheckRun {
        command: "pytest -k new".into(),
        ..run(tests)
    };
    for (basis, verify, expected) in [
        (red(&["new"]), selected("+new"), "ok"),
        (red(&["new"]), exits("test -f made", 0), "ok"),
        (red(&["new"]), exits("test -f made", 1), "CheckFailed"),
        (red(&["new"]), selected(""), "VerifyRanNoTest"),
        (planned(Kind::Chore), selected(""), "ok"),
        // A known failure is excused only in a command that is one of the checks.
        (red(&["new"]), run("-known +new"), "ok"),
        (red(&["new"]), selected("-known +new"), "CheckFailed"),
    ] {
        let facts = Facts {
            verify: vec![verify.clone()],
            ..Facts::new(basis, run("-known"), run("-known +new"))
        };
        assert_eq!(verdict(&facts.judge()), expected, "{verify:?}");
    }
}

#[test]
fn coverage_needs_a_new_test_that_passes() {
    let rewritten = python_edits(&PYTHON.replace('1', "2"));
    let new_script = edits(&[change("tests/more.sh", "", "true\n")]);
    for (edits, before, now, expected) in [
        (
            with_new_test(),
            run("+test_old"),
            run("+test_old +test_new"),
            "ok",
        ),
        (rewritten, run("+test_old"), run("+test_old"), "ok"),
        (new_script, script(0), script(0), "ok"),
        (
            with_new_test(),
            run("+test_old"),
            run("+test_old"),
            "NoNewTestPassed",
        ),
        (
            with_new_test(),
            run("+test_old"),
            run("+test_old ?test_new"),
            "NoNewTestPassed",
        ),
        (
            TestEdits::default(),
            script(0),
            script(0),
            "NoNewTestPassed",
        ),
    ] {
        let facts = Facts {
            edits,
            ..Facts::new(planned(Kind::Coverage), before, now.clone())
        };
        assert_eq!(verdict(&facts.judge()), expected, "{now:?}");
    }
}

#[test]
fn only_a_person_or_a_removal_may_take_tests_away() {
    let by_person = Basis::on_persons_word(&TestEdits::default());
    for (title, basis, per_test, by_exit_code) in [
        (
            "Tidy",
            planned(Kind::Refactor),
            "TestsLost",
            "TestCodeRemoved",
        ),
        ("Tidy", planned(Kind::Chore), "TestsLost", "TestCodeRemoved"),
        (
            "Remove m",
            planned(Kind::Refactor),
            "TestsLost",
            "TestCodeRemoved",
        ),
        ("Remove m", planned(Kind::Chore), "ok", "ok"),
        ("Tidy", by_person, "ok", "ok"),
    ] {
        for (before, now, expected) in [
            (run("+test_old +test_other"), run("+test_other"), per_test),
            (script(0), script(0), by_exit_code),
        ] {
            let facts = Facts {
                title,
                edits: python_edits(""),
                ..Facts::new(basis.clone(), before, now)
            };
            assert_eq!(verdict(&facts.judge()), expected, "{title}, {basis:?}");
        }
    }
}

#[test]
fn a_refactor_may_rename_a_test() {
    let facts = Facts {
        edits: python_edits(&PYTHON.replace("test_old", "test_f")),
        ..Facts::new(planned(Kind::Refactor), run("+test_old"), run("+test_f"))
    };
    assert_eq!(facts.judge().unwrap().changed, ["test_old"]);
}

#[test]
fn a_claim_of_done_stands_only_on_a_named_test_or_the_tasks_own_verify() {
    for (named, verify, expected) in [
        (&["test_old"][..], vec![], "ok"),
        (&["m::test_old"], vec![], "ok"),
        (&[], vec![exits("test -f made", 0)], "ok"),
        (&[], vec![], "NotShownDone"),
        (&["test_old", "test_made_up"], vec![], "NotShownDone"),
        (&["test_off"], vec![], "NotShownDone"),
        (&[], vec![run("+test_old ?test_off")], "NotShownDone"),
    ] {
        let checks = run("+test_old ?test_off");
        let facts = Facts {
            verify,
            ..Facts::new(already_done(named), checks.clone(), checks)
        };
        assert_eq!(verdict(&facts.judge()), expected, "{named:?}");
    }
}

#[test]
fn a_tasks_own_test_is_never_flaky() {
    let gate = GreenGate {
        task: &task("Build", &[]),
        basis: &red(&["new"]),
        edits: &TestEdits::default(),
        before: &suite(run("+old -known")),
    };
    for (failed_run, gets_second_run) in [
        (run("-old -known +new"), true),
        (script(1), true),
        (run("-old -known -new"), false),
        (run("+old -known +new"), false),
        (did_not_build(), false),
        (exits("ruff check", 1), false),
    ] {
        assert_eq!(
            gate.may_be_flaky(&failed_run),
            gets_second_run,
            "{failed_run:?}"
        );
    }
}

#[test]
fn something_must_be_left_once_files_are_put_back() {
    let plan = [ProjectPath::from("PRD.md")];
    for (basis, has_changes, put_back, expected) in [
        (red(&["new"]), true, "ralph.toml", "ok"),
        (red(&["new"]), false, "PRD.md", "NothingChanged"),
        (already_done(&[]), false, "PRD.md", "ok"),
        (planned(Kind::Chore), true, "PRD.md", "ok"),
        (
            planned(Kind::Chore),
            true,
            "ralph.toml",
            "ProtectedFilesChanged",
        ),
    ] {
        let judged = judge_work_left(&basis, has_changes, &[put_back.into()], &plan);
        assert_eq!(verdict(&judged), expected, "{basis:?}, {put_back}");
    }
}

#[test]
fn frozen_tests_must_pass_without_later_additions() {
    for (basis, as_written, expected) in [
        (red(&["new"]), run("+new -known"), "ok"),
        (red(&["new"]), run("-new"), "FrozenTestsNeedAdditions"),
        (red(&["new"]), run("?new"), "FrozenTestsNeedAdditions"),
        (red(&[]), script(0), "ok"),
        (red(&[]), script(1), "FrozenTestsNeedAdditions"),
    ] {
        let judged = judge_frozen_tests(basis.red_proof().unwrap(), &suite(as_written));
        assert_eq!(verdict(&judged), expected);
    }
}

#[test]
fn a_changed_check_must_still_fail_without_the_code() {
    assert_eq!(judge_changed_checks(&suite(script(1))), Ok(()));
    let gutted = judge_changed_checks(&suite(script(0)));
    assert_eq!(gutted, Err(Refusal::CheckNoLongerTests));
}

#[test]
fn nothing_lands_without_a_check() {
    assert_eq!(require_checks(&[]), Err(Refusal::NoChecks));
}

#[test]
fn a_person_who_overrules_frozen_tests_lands_on_their_own_word() {
    assert!(red(&["new"]).survives_hand_back(false));
    assert!(!red(&["new"]).survives_hand_back(true));
    assert!(!Basis::Pending.survives_hand_back(false));
    assert_eq!(
        Basis::on_persons_word(&with_new_test()).kind(),
        Kind::Coverage
    );
    assert_eq!(
        Basis::on_persons_word(&TestEdits::default()).kind(),
        Kind::Refactor
    );
}

#[test]
fn a_refusal_shows_its_check_and_what_was_put_back() {
    let refusal = Refusal::of_check(&script(1)).after_putting_back(&["test.sh".into()]);
    let text = Refusal::OnlyWhenMerged(Box::new(refusal)).text();
    assert_eq!(
        text.reason,
        "merged with work that landed meanwhile, `sh test.sh` failed with exit status 1 \
         (put back first: test.sh; frozen, or protected unless the task's `files` name it)"
    );
    assert_eq!(text.output, "$ sh test.sh\nits output");
}
