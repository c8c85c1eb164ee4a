//! What follows from the answers of the agent that has used the product as a whole. They are
//! believed no further than an auditor's.

use serde::{Deserialize, Serialize};

use super::audit::{Trial, finding, pair_up, passing_tests, rests_on_tests, tests_left, try_tests};
use crate::checklist::Requirement;
use crate::evidence::basis::RedProof;
use crate::evidence::gate::Gate;
use crate::evidence::lab::LabError;
use crate::evidence::questions::{Answer, Finding, Question, Verdict, questions};
use crate::evidence::sides::JudgeChange;
use crate::ids::CommitId;
use crate::services::ServiceFailure;

/// What is asked after the requirements, since a plan can leave out a part of its request.
pub const WHOLE_PRODUCT: &str = "The features work together, and do all else that was asked for";

/// What one round of acceptance comes to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the fields are explained by their types")]
pub enum AcceptanceVerdict {
    /// The questions with these numbers have no answer.
    Unanswered(Vec<usize>),
    /// `findings` are those that are no fault.
    Answered {
        findings: Vec<Finding>,
        faults: Vec<Fault>,
    },
}

/// Something that the product does not do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    /// What it is.
    pub finding: Finding,
    /// The product with the tests that show it, and how Ralph saw them fail.
    pub red: Option<(CommitId, RedProof)>,
}

/// One for each of `requirements`, and then one for the product as a whole if it `is_complete`.
pub fn acceptance_questions(requirements: &[&Requirement], is_complete: bool) -> Vec<Question> {
    let mut subjects = Vec::from_iter(requirements.iter().map(|one| one.to_string().into()));
    if is_complete {
        subjects.push(WHOLE_PRODUCT.into());
    }
    questions(WHOLE_PRODUCT, &subjects, &[])
}

/// `left` is the gate's commit as the agent left it. Nothing of that is used but its tests.
pub fn judge_acceptance(
    gate: &Gate,
    questions: &[Question],
    answers: &[Answer],
    left: &CommitId,
) -> Result<AcceptanceVerdict, LabError> {
    let (answered, unanswered) = pair_up(questions, answers);
    if !unanswered.is_empty() {
        return Ok(AcceptanceVerdict::Unanswered(unanswered));
    }
    let passing = passing_tests(gate)?;
    let tests = tests_left(gate, left)?;
    let accusations = Vec::from_iter(
        answers
            .iter()
            .filter(|answer| answer.verdict == Verdict::No),
    );

    let mut findings = vec![];
    let mut faults = vec![];
    for (question, answer) in answered {
        let earlier_faults = faults.len();
        // One question can have several faults, and each is mended by itself.
        for no in accusations
            .iter()
            .filter(|no| no.question == answer.question)
        {
            let mut finding = Finding::of(question, no);
            let red = match try_tests(gate, &tests_of(gate, no, &accusations, &tests, left)?)? {
                Trial::Pass if rests_on_tests(question, no) => continue,
                Trial::Pass | Trial::NoTest => None,
                Trial::Fail(failing) => Some((failing.head.clone(), failing.proof())),
            };
            if let Some((_, proof)) = &red {
                finding.tests = if proof.is_by_exit_code() {
                    proof.files.iter().map(ToString::to_string).collect()
                } else {
                    proof.failed.iter().map(ToString::to_string).collect()
                };
            }
            faults.push(Fault { finding, red });
        }
        if faults.len() == earlier_faults {
            findings.push(finding(gate, question, answer, &passing)?);
        }
    }
    Ok(AcceptanceVerdict::Answered { findings, faults })
}

/// The files that `answer` names, and the helpers that no answer names.
fn tests_of(
    gate: &Gate,
    answer: &Answer,
    accusations: &[&Answer],
    tests: &[JudgeChange],
    left: &CommitId,
) -> Result<Vec<JudgeChange>, LabError> {
    let names = |answer: &Answer, test: &JudgeChange| {
        let mut names = answer.tests.iter().flatten();
        names.any(|name| name.contains(test.path.as_str()))
    };
    if !tests.iter().any(|test| names(answer, test)) {
        // With one accusation, whatever was written is its test.
        return Ok(if accusations.len() == 1 {
            tests.into()
        } else {
            vec![]
        });
    }
    let mut own = vec![];
    for test in tests {
        let is_unclaimed = !accusations.iter().any(|other| names(other, test));
        if names(answer, test) || (is_unclaimed && !gate.sides.is_test_module(left, &test.path)?) {
            own.push(test.clone());
        }
    }
    Ok(own)
}

impl Fault {
    /// Ralph has seen this itself, whatever the agent says.
    pub fn of_service(failure: &ServiceFailure) -> Self {
        let finding = Finding {
            subject: WHOLE_PRODUCT.into(),
            is_fault: true,
            because: format!(
                "The service `{}` does not start. It {}. {}",
                failure.name, failure.cause, failure.output
            ),
            ..Finding::default()
        };
        Self { finding, red: None }
    }
}
