//! What an auditor is shown, and what it finds.

use ralph_core::evidence;
use serde::{Deserialize, Serialize};

use super::mirror::{mirror_enum, mirror_struct};
use crate::model;

#[derive(Default, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum AuditStatus {
    #[default]
    NotAsked,
    Unanswered,
    Passed {
        #[serde(flatten)]
        audit: Box<Audit>,
    },
}

impl AuditStatus {
    pub fn is_not_asked(&self) -> bool {
        matches!(self, Self::NotAsked)
    }
}

mirror_enum!(AuditStatus = model::AuditStatus {
    NotAsked = NotAsked,
    Unanswered = Unanswered,
    Passed = Passed { audit = 0 },
});

#[derive(Serialize, Deserialize)]
pub struct Audit {
    findings: Vec<Finding>,
    exceptions: Vec<Exception>,
    mutants: MutantReport,
}

mirror_struct!(Audit = evidence::Audit {
    findings = findings,
    exceptions = exceptions,
    mutants = mutants,
});

#[derive(Serialize, Deserialize)]
pub struct Finding {
    subject: String,
    unsure: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    fault: bool,
    because: String,
    tests: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    screenshots: Vec<String>,
}

mirror_struct!(Finding = evidence::Finding {
    subject = subject,
    unsure = is_in_doubt,
    fault = is_fault,
    because = because,
    tests = tests,
    screenshots = screenshots,
});

#[derive(Serialize, Deserialize)]
pub struct Exception {
    kind: ExceptionKind,
    tests: Vec<String>,
    files: Vec<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    output: String,
    stands_unaudited: bool,
}

mirror_struct!(Exception = evidence::Exception {
    kind = kind,
    tests = tests,
    files = files,
    output = output,
    stands_unaudited = stands_unaudited,
});

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ExceptionKind {
    NoFailingTest,
    AlreadyDone,
    ChangedExpectation,
    RemovedTests,
    ChangedCheck,
}

mirror_enum!(ExceptionKind = evidence::ExceptionKind {
    NoFailingTest = NoFailingTest,
    AlreadyDone = AlreadyDone,
    ChangedExpectation = ChangedExpectation,
    RemovedTests = RemovedTests,
    ChangedCheck = ChangedCheck,
});

#[derive(Serialize, Deserialize)]
pub struct MutantReport {
    tried: usize,
    survivors: Vec<String>,
}

mirror_struct!(MutantReport = evidence::MutantReport {
    tried = tried,
    survivors = survivors,
});
