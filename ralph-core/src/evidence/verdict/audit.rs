//! What follows from an auditor's answers. Auditors also accuse sound code and vouch for tests
//! that do not exist, so whatever can be run is run.

use serde::{Deserialize, Serialize};

use super::red::output_of;
use super::regressions::has_loaded;
use crate::checks::Check;
use crate::ecosystem::{JudgePart, Pick};
use crate::evidence::basis::RedProof;
use crate::evidence::exception::ExceptionKind;
use crate::evidence::experiments::spoiled_tests::notices;
use crate::evidence::gate::Gate;
use crate::evidence::lab::{Edit, LabError};
use crate::evidence::questions::{Answer, Finding, Question, Verdict};
use crate::evidence::refusal::Refusal;
use crate::evidence::runs::run_once;
use crate::evidence::sides::{JudgeChange, Side, paths_of};
use crate::ids::{CommitId, ProjectPath};
use crate::results::{CheckRun, Status, Suite, TestId};
use crate::text::some_of;

/// What an audit comes to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are explained by their names")]
pub enum AuditVerdict {
    /// Nothing was faulted. There is a finding for each question.
    Passed(Vec<Finding>),
    /// The questions with these numbers have no answer.
    Unanswered(Vec<usize>),
    /// Something was faulted that no test shows. It may be that the task `needs_failing_test`,
    /// though its agent said otherwise.
    Refused {
        refusal: Refusal,
        needs_failing_test: bool,
    },
    /// Tests of the auditor's fail. They are now in `frozen`, and in the work at `head`.
    TestsFail {
        refusal: Refusal,
        frozen: CommitId,
        head: CommitId,
        proof: Box<RedProof>,
    },
}

/// `left` is the gate's work as the auditor left it. Nothing of that is used but its tests.
pub fn judge_audit(
    gate: &Gate,
    questions: &[Question],
    answers: &[Answer],
    left: &CommitId,
) -> Result<AuditVerdict, LabError> {
    let (answered, unanswered) = pair_up(questions, answers);
    let mut faults = answered.clone();
    faults.retain(|(_, answer)| answer.verdict == Verdict::No);
    if faults.is_empty() && !unanswered.is_empty() {
        return Ok(AuditVerdict::Unanswered(unanswered));
    }

    if !faults.is_empty() {
        let refusal = |output| Refusal::AuditorSaidNo {
            faults: faults
                .iter()
                .map(|(question, answer)| format!("“{}”: {}", question.subject, answer.because))
                .collect(),
            output,
        };
        match try_tests(gate, &tests_left(gate, left)?)? {
            Trial::Fail(failing) => {
                return freeze(gate, &failing, refusal(output_of(&failing.run)));
            }
            Trial::Pass
                if faults
                    .iter()
                    .all(|(question, answer)| rests_on_tests(question, answer)) => {}
            Trial::Pass | Trial::NoTest => {
                let mut exceptions = faults.iter().map(|(question, _)| question.exception);
                return Ok(AuditVerdict::Refused {
                    refusal: refusal(String::new()),
                    needs_failing_test: exceptions
                        .any(|kind| kind == Some(ExceptionKind::NoFailingTest)),
                });
            }
        }
    }
    if !unanswered.is_empty() {
        return Ok(AuditVerdict::Unanswered(unanswered));
    }

    let names_tests = answered
        .iter()
        .any(|(_, answer)| answer.tests.iter().flatten().next().is_some());
    let passing = if names_tests {
        passing_tests(gate)?
    } else {
        vec![]
    };
    let mut findings = vec![];
    for (question, answer) in answered {
        findings.push(finding(gate, question, answer, &passing)?);
    }
    Ok(AuditVerdict::Passed(findings))
}

/// Each question with its answer, and the numbers of those that have none.
pub(super) fn pair_up<'a>(
    questions: &'a [Question],
    answers: &'a [Answer],
) -> (Vec<(&'a Question, &'a Answer)>, Vec<usize>) {
    let mut answered = vec![];
    let mut unanswered = vec![];
    for (question, number) in questions.iter().zip(1..) {
        // Of two answers to one question, the less favourable counts.
        let own = answers.iter().filter(|answer| answer.question == number);
        match own.max_by_key(|answer| {
            (
                answer.verdict == Verdict::No,
                answer.verdict == Verdict::Unsure,
            )
        }) {
            Some(answer) => answered.push((question, answer)),
            None => unanswered.push(number),
        }
    }
    (answered, unanswered)
}

/// No test can show that the task does not call for an exception.
pub(super) fn rests_on_tests(question: &Question, answer: &Answer) -> bool {
    question.exception.is_none() && !answer.tests.as_ref().is_some_and(Vec::is_empty)
}

pub(super) enum Trial {
    /// The auditor left no new test that runs.
    NoTest,
    Pass,
    Fail(Box<FailingTests>),
}

pub(super) struct FailingTests {
    /// The work with the auditor's tests.
    pub head: CommitId,
    files: Vec<ProjectPath>,
    pick: Pick,
    /// Empty where only an exit code is known.
    tests: Vec<TestId>,
    run: CheckRun,
}

impl FailingTests {
    pub fn proof(&self) -> RedProof {
        RedProof {
            checks: vec![self.run.command.clone()],
            failed: self.tests.clone(),
            files: self.files.clone(),
            picked: match &self.pick {
                Pick::Files(paths) => paths.clone(),
                Pick::All | Pick::Except(_) => vec![],
            },
            output: output_of(&self.run),
            ..RedProof::default()
        }
    }
}

/// The tests that an auditor added or changed. To undo one of these is to take the auditor's version.
pub(super) fn tests_left(gate: &Gate, left: &CommitId) -> Result<Vec<JudgeChange>, LabError> {
    // Seen from the auditor's side, so a file that "is new" in the work is one that it deleted.
    let mut changes = gate.sides.judge_changes(left, &gate.work.head)?;
    changes.retain(|change| change.side == Side::Tests && !change.is_new);
    Ok(changes)
}

pub(super) fn try_tests(gate: &Gate, changes: &[JudgeChange]) -> Result<Trial, LabError> {
    let work = gate.work;
    if changes.is_empty() {
        return Ok(Trial::NoTest);
    }
    let head = gate.sides.undo(&work.head, changes)?;
    let files = paths_of(changes);
    let (per_test, by_exit_code) = gate.checks_by_kind();
    let has_named_tests = !per_test.is_empty();
    let (checks, pick) = match has_named_tests {
        true => (per_test, gate.sides.narrowest_pick(&head, &files)?),
        false => (by_exit_code, Pick::All),
    };
    let suite = run_once(gate.lab, &head, &checks, &pick)?;

    let known_failures = gate.before.tests_with(Status::Failed);
    for run in suite
        .runs
        .iter()
        .filter(|run| has_loaded(run) && !run.is_clean())
    {
        let tests: Vec<TestId> = run
            .results
            .failures()
            .filter(|id| !known_failures.contains(id))
            .collect();
        let passes_without = || {
            gate.lab
                .run(&work.head, &Check::new(&run.command), &pick, 1)
        };
        if !tests.is_empty() || (!has_named_tests && passes_without()?.is_clean()) {
            return Ok(Trial::Fail(Box::new(FailingTests {
                head,
                files,
                pick,
                tests,
                run: run.clone(),
            })));
        }
    }

    let has_run = if has_named_tests {
        let passed_before = passing_tests(gate)?;
        let has_new_pass = suite
            .tests_with(Status::Passed)
            .iter()
            .any(|id| !passed_before.contains(id));
        has_new_pass && suite.runs.iter().all(has_loaded)
    } else {
        suite.runs.iter().all(CheckRun::is_clean) && notices(gate, &head, &checks, &files)?
    };
    Ok(if has_run { Trial::Pass } else { Trial::NoTest })
}

/// The auditor's tests join the task's own. Work that had none is frozen as it stands.
fn freeze(gate: &Gate, failing: &FailingTests, refusal: Refusal) -> Result<AuditVerdict, LabError> {
    let work = gate.work;
    let mut proof = failing.proof();
    let mut frozen = failing.head.clone();
    if let Some(own) = work.basis.red_proof() {
        proof = own.joined_with(proof);
        let changes = gate.sides.judge_changes(&failing.head, &work.frozen)?;
        let edit = |path: &ProjectPath| {
            let change: &JudgeChange = changes.iter().find(|change| change.path == *path)?;
            // Inline tests in a file that the builder added come with their code.
            Some(
                change
                    .undo
                    .clone()
                    .unwrap_or(Edit::copy(path, &failing.head)),
            )
        };
        frozen = gate.lab.edit(
            &work.frozen,
            &failing.files.iter().filter_map(edit).collect::<Vec<_>>(),
        )?;
    }
    Ok(AuditVerdict::TestsFail {
        refusal,
        frozen,
        head: failing.head.clone(),
        proof: Box::new(proof),
    })
}

/// The earlier tests that passed, and those that pass in the files which the work changed. The
/// green gate lets none of them fail.
pub(super) fn passing_tests(gate: &Gate) -> Result<Vec<TestId>, LabError> {
    let work = gate.work;
    let mut changes = gate.sides.judge_changes(&work.base, &work.head)?;
    changes.retain(|change| change.side == Side::Tests && !change.is_deleted);
    let (per_test, _) = gate.checks_by_kind();
    let checks = if gate.before.runs.is_empty() {
        &gate.rules.checks
    } else {
        &per_test
    };
    let mut now = Suite::default();
    if !changes.is_empty() {
        let pick = gate.sides.narrowest_pick(&work.head, &paths_of(&changes))?;
        now = gate.run(&work.head, checks, &pick)?;
    }
    let mut tests = gate.before.tests();
    tests.extend(now.tests());
    tests.retain(|_, status| *status == Status::Passed);
    Ok(tests.into_keys().collect())
}

/// `answer` is no fault, or one that its own test has refuted.
pub(super) fn finding(
    gate: &Gate,
    question: &Question,
    answer: &Answer,
    passing: &[TestId],
) -> Result<Finding, LabError> {
    let mut finding = Finding::of(question, answer);
    if finding.is_fault {
        finding.is_fault = false;
        finding.because = format!(
            "The auditor's own test passed, which refutes its objection: {}",
            answer.because
        );
        return Ok(finding);
    }

    let names = answer.tests.as_deref().unwrap_or(&[]);
    for name in names {
        let named: Vec<&TestId> = passing.iter().filter(|id| id.answers_to(name)).collect();
        match named[..] {
            [only] => finding.tests.push(only.to_string()),
            [] if !names_file_of_tests(gate, name)? => {}
            _ => finding.tests.push(name.clone()),
        }
    }
    // Under an exit code no name can be checked, and the check as a whole has to pass.
    let can_check_names = !passing.is_empty() && question.exception.is_none();
    if can_check_names && !names.is_empty() && finding.tests.is_empty() {
        finding.is_in_doubt = true;
        finding.because = format!(
            "The auditor relied on {}, which Ralph did not see pass: {}",
            some_of(names),
            answer.because
        );
    }
    Ok(finding)
}

/// Not every runner says which file a test is in, and some checks name no tests at all.
fn names_file_of_tests(gate: &Gate, name: &str) -> Result<bool, LabError> {
    let path = ProjectPath::from(name.trim_start_matches("./"));
    let is_test = gate.sides.judge_part(&path) == Some(JudgePart::Tests);
    Ok(is_test && gate.lab.text(&gate.work.head, &path)?.is_some())
}
