//! What the auditor is asked, and how far it is believed.

use ralph_core::checklist::Kind;
use ralph_core::evidence::{
    Answer, AuditVerdict, Basis, Verdict, WaivedBy, judge_audit, questions,
};

use crate::task::{BUILD_TWO, TEST_TWO, Task};

fn built(check: &str) -> Task {
    Task::new(check, "").audited().red(TEST_TWO).edit(BUILD_TWO)
}

/// Each of `answers` is a number and a word, then maybe `:` and the tests that it names.
pub fn answers(answers: &str) -> Vec<Answer> {
    let answer = |text: &str| {
        let (text, tests) = text
            .split_once(':')
            .map_or((text, None), |(text, tests)| (text, Some(tests)));
        let (number, word) = text.split_once(' ').unwrap();
        Answer {
            question: number.parse().unwrap(),
            verdict: serde_json::from_value::<Verdict>(word.into()).unwrap(),
            because: "I tried it".into(),
            screenshots: vec![],
            tests: tests.map(|tests| tests.split_whitespace().map(String::from).collect()),
        }
    };
    answers
        .split(", ")
        .filter(|text| !text.is_empty())
        .map(answer)
        .collect()
}

fn audit(task: &Task, given: &str, edits: &str) -> AuditVerdict {
    let answers = answers(given);
    let questions = questions(
        "Add two",
        &["is even".into(), "is small".into()],
        &task.exceptions().unwrap(),
    );
    let left = task.lab.commit(Some(&task.work.head), edits);
    judge_audit(&task.gate().unwrap(), &questions, &answers, &left).unwrap()
}

fn describe(verdict: AuditVerdict) -> String {
    match verdict {
        AuditVerdict::Passed(findings) if findings.iter().any(|finding| finding.is_in_doubt) => {
            "unsure".into()
        }
        AuditVerdict::Passed(_) => "passed".into(),
        AuditVerdict::Unanswered(numbers) => format!("unanswered {numbers:?}"),
        AuditVerdict::Refused {
            needs_failing_test: true,
            ..
        } => "needs a test".into(),
        AuditVerdict::Refused { .. } => "refused".into(),
        AuditVerdict::TestsFail { .. } => "tests fail".into(),
    }
}

#[test]
fn each_criterion_is_asked_or_else_the_task_and_then_each_exception() {
    let task = Task::new("pytest", "")
        .audited()
        .waived(Kind::Chore, WaivedBy::Agent);
    let exceptions = task.edit("-tests/test_one.py").exceptions().unwrap();
    let subjects = |criteria: &[_]| -> Vec<String> {
        questions("Tidy", criteria, &exceptions)
            .into_iter()
            .map(|question| question.subject)
            .collect()
    };
    assert_eq!(subjects(&["a".into(), "b".into()])[..2], ["a", "b"]);
    assert_eq!(
        subjects(&[]),
        [
            "Tidy",
            "The task adds no behaviour that a test could show (no test was seen to fail, and the agent says that the task needs none)",
            "The task calls for removing, renaming or skipping earlier tests (with the change to tests/test_one.py, \
             earlier tests are gone or skipped: tests/test_one.py::test_one)",
        ]
    );
}

#[test]
fn a_no_stands_unless_the_auditors_own_test_passes() {
    let failing = "tests/test_audit.py <- audit: two = 4";
    let passing = "tests/test_audit.py <- audit: two = 2";
    for (answers, edits, expected) in [
        ("1 yes, 2 yes", "", "passed"),
        ("1 yes, 2 yes", failing, "passed"),
        ("1 yes, 2 unsure", "", "unsure"),
        ("1 yes, 3 yes", "", "unanswered [2]"),
        ("", "", "unanswered [1, 2]"),
        ("1 yes, 2 no", "", "refused"),
        ("2 no", "", "refused"),
        ("1 yes, 2 no, 2 yes", "", "refused"),
        ("1 yes, 2 no", failing, "tests fail"),
        ("1 yes, 2 no", passing, "passed"),
        ("2 no", passing, "unanswered [1]"),
        ("1 no:, 2 no:test_audit", passing, "refused"),
        ("1 yes, 2 no", "tests/audit.txt <- never run", "refused"),
        // Nothing of the auditor's counts but its tests.
        (
            "1 yes, 2 no",
            "src/two.py <- 4 | tests/test_audit.py <- audit: two = 4",
            "tests fail",
        ),
        (
            "1 yes, 2 no",
            "src/two.py <- 4 | -tests/test_one.py",
            "refused",
        ),
    ] {
        for check in ["pytest", "sh test.sh"] {
            assert_eq!(
                describe(audit(&built(check), answers, edits)),
                expected,
                "{check}: {answers}: {edits}"
            );
        }
    }
}

#[test]
fn no_test_refutes_a_no_to_an_exception() {
    let task = Task::new("pytest", "")
        .audited()
        .waived(Kind::Chore, WaivedBy::Agent)
        .edit("README.md <- x");
    let passing = "tests/test_audit.py <- audit: pass";
    assert_eq!(
        describe(audit(&task, "1 yes, 2 yes, 3 no", passing)),
        "needs a test"
    );
    assert_eq!(describe(audit(&task, "1 no, 2 yes, 3 yes", "")), "refused");
}

#[test]
fn a_yes_that_rests_on_a_test_which_never_passed_is_unsure() {
    for (names, expected) in [
        ("test_two", &["tests/test_two.py::test_two"][..]),
        (
            "./tests/test_one.py made_up",
            &["tests/test_one.py::test_one"],
        ),
        ("made_up", &[]),
    ] {
        let AuditVerdict::Passed(findings) =
            audit(&built("pytest"), &format!("1 yes:{names}, 2 yes"), "")
        else {
            panic!("{names} did not pass");
        };
        assert_eq!(findings[0].tests, expected);
        assert_eq!(findings[0].is_in_doubt, expected.is_empty());
    }
}

#[test]
fn an_auditors_failing_test_is_frozen_and_nothing_else_of_its_work_is_kept() {
    let chore = Task::new("pytest", "")
        .audited()
        .waived(Kind::Chore, WaivedBy::Plan)
        .edit(BUILD_TWO);
    let test = "tests/test_audit.py <- audit: one = 1; more: three = 3";
    for task in [built("pytest"), chore] {
        let mut task = task.edit("src/three.py <- 0");
        let edits = format!("{test} | src/three.py <- 3");
        let AuditVerdict::TestsFail {
            frozen,
            head,
            proof,
            refusal,
        } = audit(&task, "1 no, 2 yes", &edits)
        else {
            panic!("the test does not fail");
        };
        assert_eq!(
            refusal.to_string(),
            "the auditor said no to “is even”: I tried it"
        );
        assert_eq!(head, task.lab.commit(Some(&task.work.head), test));

        (task.work.frozen, task.work.head, task.work.basis) =
            (frozen, head, Basis::Red { proof: *proof });
        assert_eq!(task.verdict(), "TestsFailed");
        let task = task.edit("tests/test_audit.py <- audit: one = 1; more: pass");
        assert_eq!(task.verdict(), "FrozenTestsFail");
        assert_eq!(task.edit(test).edit("src/three.py <- 3").verdict(), "lands");
    }
}
