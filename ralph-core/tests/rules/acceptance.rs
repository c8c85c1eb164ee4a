//! How far the agent that tried the whole product is believed.

use ralph_core::checklist::Requirement;
use ralph_core::evidence::{AcceptanceVerdict, acceptance_questions, judge_acceptance};

use crate::audit::answers;
use crate::task::Task;

/// Each fault with the files of the tests that Ralph saw fail for it.
fn faults(check: &str, given: &str, edits: &str) -> String {
    let task = Task::new(check, "").audited();
    let requirement = Requirement {
        id: "R1".into(),
        text: "One is 1".into(),
    };
    let questions = acceptance_questions(&[&requirement], true);
    let left = task.lab.commit(Some(&task.work.head), edits);
    match judge_acceptance(&task.gate().unwrap(), &questions, &answers(given), &left).unwrap() {
        AcceptanceVerdict::Unanswered(numbers) => format!("unanswered {numbers:?}"),
        AcceptanceVerdict::Answered { faults, .. } => {
            let files = faults.iter().map(|fault| match &fault.red {
                Some((_, proof)) => proof.files.join("+").replace("tests/", ""),
                None => "no test".into(),
            });
            Vec::from_iter(files).join(", ")
        }
    }
}

#[test]
fn each_fault_gets_its_own_failing_test_and_a_passing_one_refutes_it() {
    let failing = "tests/test_a.py <- a: one = 2 | tests/test_b.py <- b: one = 3";
    for (given, edits, expected) in [
        ("1 yes, 2 yes", failing, ""),
        ("1 no", "", "unanswered [2]"),
        ("1 no:, 2 yes", "", "no test"),
        (
            "1 no:test_a, 2 yes",
            "tests/test_a.py <- a: one = 2",
            "test_a.py",
        ),
        (
            "1 no:tests/test_a.py, 2 yes",
            "tests/test_a.py <- a: one = 1",
            "",
        ),
        (
            "1 no:tests/test_a.py, 2 no:tests/test_b.py",
            failing,
            "test_a.py, test_b.py",
        ),
        (
            "1 yes, 2 no:tests/test_b.py, 2 no:",
            failing,
            "test_b.py, no test",
        ),
        (
            "1 no:tests/test_a.py, 2 no:tests/test_b.py",
            "tests/test_a.py <- a: one = 1 | tests/test_b.py <- b: one = @tests/data | tests/data <- 3",
            "data+test_b.py",
        ),
    ] {
        for check in ["pytest", "sh test.sh"] {
            assert_eq!(
                faults(check, given, edits),
                expected,
                "{check}: {given}: {edits}"
            );
        }
    }
}
