//! What an auditor is asked, and what comes of its answers.

use serde::{Deserialize, Serialize};

use super::exception::{Exception, ExceptionKind};
use super::mutants::MutantReport;
use crate::checklist::Criterion;

/// Something that no run can tell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// What is to be true: a criterion in the plan's words, or that an exception is called for.
    pub subject: String,
    /// For an exception, what its experiment printed.
    pub output: String,
    /// The exception that it is about, unless it is about a criterion.
    pub exception: Option<ExceptionKind>,
}

/// One for each criterion, or for the task itself if it has none, and then one for each exception.
pub fn questions(title: &str, criteria: &[Criterion], exceptions: &[Exception]) -> Vec<Question> {
    let mut subjects: Vec<&str> = criteria.iter().map(Criterion::as_str).collect();
    if subjects.is_empty() {
        subjects.push(title);
    }
    let about_criteria = subjects.into_iter().map(|subject| Question {
        subject: subject.into(),
        output: String::new(),
        exception: None,
    });
    about_criteria
        .chain(exceptions.iter().map(about_exception))
        .collect()
}

fn about_exception(exception: &Exception) -> Question {
    let claim = match exception.kind {
        ExceptionKind::NoFailingTest => "The task adds no behaviour that a test could show",
        ExceptionKind::AlreadyDone => "The project does all that the task asks already",
        ExceptionKind::ChangedExpectation => {
            "The task calls for changing what earlier tests expect"
        }
        ExceptionKind::RemovedTests => {
            "The task calls for removing, renaming or skipping earlier tests"
        }
        ExceptionKind::ChangedCheck => "The task calls for changing how the checks run",
    };
    Question {
        subject: format!("{claim} ({exception})"),
        output: exception.output.clone(),
        exception: Some(exception.kind),
    }
}

/// What an auditor says of one question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It is so.
    Yes,
    /// It is not.
    No,
    /// Only a person can tell.
    Unsure,
}

/// An auditor's untrusted answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// The question's number, from 1.
    pub question: usize,
    /// The answer itself.
    pub verdict: Verdict,
    /// Its reason.
    pub because: String,
    /// The tests that show it. An empty list says that none can, and `None` says nothing.
    pub tests: Option<Vec<String>>,
    /// The file names of the screenshots that show it.
    pub screenshots: Vec<String>,
}

/// A question with its answer, once Ralph has checked what it can of that.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// The question's subject.
    pub subject: String,
    /// Whether it is left for a person to confirm.
    pub is_in_doubt: bool,
    /// Whether it was found not to hold.
    pub is_fault: bool,
    /// Why it holds or does not, or what to look at.
    pub because: String,
    /// The tests that show it, which Ralph saw pass, or for a fault saw fail.
    pub tests: Vec<String>,
    /// The file names of the screenshots that show it.
    pub screenshots: Vec<String>,
}

impl Finding {
    /// An answer as it was given, before any of it has been checked.
    pub(super) fn of(question: &Question, answer: &Answer) -> Self {
        Self {
            subject: question.subject.clone(),
            is_in_doubt: answer.verdict == Verdict::Unsure,
            is_fault: answer.verdict == Verdict::No,
            because: answer.because.clone(),
            tests: vec![],
            screenshots: answer.screenshots.clone(),
        }
    }
}

/// Each `no` among `answers`.
pub fn faults_among(questions: &[Question], answers: &[Answer]) -> Vec<Finding> {
    let faults = answers
        .iter()
        .filter(|answer| answer.verdict == Verdict::No);
    let with_question = |answer: &Answer| {
        Some(Finding::of(
            questions.get(answer.question.checked_sub(1)?)?,
            answer,
        ))
    };
    faults.filter_map(with_question).collect()
}

/// An audit that lets work land.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audit {
    /// One for each question.
    pub findings: Vec<Finding>,
    /// The exceptions that the auditor was asked about.
    pub exceptions: Vec<Exception>,
    /// The mutants that it was shown.
    pub mutants: MutantReport,
}

impl Audit {
    /// What a person must confirm before the box is ticked.
    pub fn doubts(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_in_doubt)
    }

    pub(super) fn covers(&self, exceptions: &[Exception]) -> bool {
        let was_asked = |exception| self.exceptions.iter().any(|asked| asked.covers(exception));
        exceptions.iter().all(was_asked)
    }
}
