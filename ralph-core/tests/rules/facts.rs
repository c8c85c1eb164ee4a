//! Short ways to write down the facts that the rules are given.

use std::fmt::Debug;

use ralph_core::checklist::Kind;
use ralph_core::evidence::{Basis, RedProof, Refusal, TaskScope, TestEdits, TestPaths, WaivedBy};
use ralph_core::results::{CheckRun, Exit, Status, Suite, TestResults};
use ralph_core::tree::Change;

pub const PYTHON: &str = "import m\n\ndef test_old():\n    assert m.f('a b') == (1,)\n";

/// A run of pytest. Tests are written `+passed -failed ?skipped`, with slashes between suites.
pub fn run(tests: &str) -> CheckRun {
    let mut results = TestResults::default();
    for test in tests.split_whitespace() {
        let (sign, name) = test.split_at(1);
        let status = match sign {
            "+" => Status::Passed,
            "-" => Status::Failed,
            "?" => Status::Skipped,
            _ => panic!("{test} has no sign"),
        };
        results.record(name.split('/'), status);
    }
    let code = if results.any(Status::Failed) { 1 } else { 0 };
    CheckRun {
        is_runner: true,
        results,
        ..exits("pytest", code)
    }
}

/// A run of a command that reports no single tests.
pub fn exits(command: &str, code: i32) -> CheckRun {
    CheckRun {
        command: command.into(),
        is_runner: false,
        has_later_steps: false,
        exit: Exit::Code(code),
        results: TestResults::default(),
        output: "its output".into(),
    }
}

pub fn timed_out() -> CheckRun {
    CheckRun {
        exit: Exit::TimedOut,
        ..run("")
    }
}

pub fn did_not_build() -> CheckRun {
    let mut run = CheckRun {
        exit: Exit::Code(2),
        ..run("")
    };
    run.results.broken.push("tests/test_m.py".into());
    run
}

pub fn with_later_steps(tests: &str) -> CheckRun {
    CheckRun {
        has_later_steps: true,
        ..run(tests)
    }
}

pub fn suite(run: CheckRun) -> Suite {
    Suite::of(vec![run])
}

/// An empty side means that the file is not there.
pub fn change(path: &str, before: &str, after: &str) -> Change {
    let text = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Change {
        path: path.into(),
        before: text(before),
        after: text(after),
        is_submodule: false,
    }
}

pub fn edits(changes: &[Change]) -> TestEdits {
    TestEdits::of(changes, &TestPaths::default())
}

/// `tests/test_m.py` goes from [`PYTHON`] to this.
pub fn python_edits(after: &str) -> TestEdits {
    edits(&[change("tests/test_m.py", PYTHON, after)])
}

pub fn with_new_test() -> TestEdits {
    python_edits(&format!("{PYTHON}\ndef test_new():\n    assert m.g()\n"))
}

pub fn task(title: &str, files: &[&str]) -> TaskScope {
    TaskScope {
        title: title.into(),
        files: files.iter().map(|file| file.to_string()).collect(),
        verify: vec![],
    }
}

/// These tests were seen to fail. With none, a check failed by its exit code.
pub fn red(failed: &[&str]) -> Basis {
    let proof = RedProof {
        failed: failed.iter().map(|id| (*id).into()).collect(),
        ..RedProof::default()
    };
    Basis::Red { proof }
}

pub fn planned(kind: Kind) -> Basis {
    Basis::Waived {
        kind,
        by: WaivedBy::Plan,
    }
}

/// `"ok"`, or the name of the refusal's variant, with that of the one inside it in brackets.
pub fn verdict<T>(result: &Result<T, Refusal>) -> String {
    match result {
        Ok(_) => "ok".into(),
        Err(Refusal::NotRed(inner)) => format!("NotRed({})", variant(inner)),
        Err(refusal) => variant(refusal),
    }
}

pub fn variant(value: &impl Debug) -> String {
    let text = format!("{value:?}");
    text.chars().take_while(|c| c.is_alphabetic()).collect()
}
