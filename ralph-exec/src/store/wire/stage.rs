//! A task's stage, with its work and its evidence.

use ralph_core::evidence;
use serde::{Deserialize, Serialize};

use super::audit::{Audit, AuditStatus, Exception, MutantReport};
use super::mirror::{mirror_enum, mirror_struct};
use super::values::{Kind, Usage};
use crate::model;

#[derive(Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Stage {
    Waiting,
    Borrowing {
        draft: Candidate,
    },
    Testing {
        draft: Candidate,
    },
    RedGate {
        draft: Candidate,
        session: Option<Session>,
        built: Option<Box<Candidate>>,
    },
    Building {
        draft: Candidate,
        session: Option<Session>,
    },
    Disputing {
        draft: Candidate,
        proposal: String,
    },
    Experimenting {
        draft: Candidate,
    },
    Auditing {
        draft: Candidate,
        exceptions: Vec<Exception>,
        mutants: MutantReport,
    },
    Queued {
        draft: Candidate,
    },
    Checking {
        draft: Candidate,
        onto: String,
        commit: String,
    },
    Ejected {
        draft: Candidate,
        onto: String,
        commit: Option<String>,
    },
    Repairing {
        draft: Candidate,
        unmerged: Option<Box<Candidate>>,
    },
    Landing {
        draft: Candidate,
        landing: Landing,
        onto: String,
    },
    Landed {
        landing: Landing,
    },
    Replanning {
        draft: Candidate,
    },
    Parked {
        draft: Candidate,
        question: Option<String>,
    },
    TakenOver {
        draft: Candidate,
    },
    Skipped,
}

mirror_enum!(Stage = model::Stage {
    Waiting = Waiting,
    Borrowing = Borrowing { draft = candidate },
    Testing = Testing { draft = candidate },
    RedGate = RedGate { draft = candidate, session = session, built = built },
    Building = Building { draft = candidate, session = session },
    Disputing = Disputing { draft = candidate, proposal = proposal },
    Experimenting = Experimenting { draft = candidate },
    Auditing = Auditing { draft = candidate, exceptions = exceptions, mutants = mutants },
    Queued = Queued { draft = candidate },
    Checking = Checking { draft = candidate, onto = onto, commit = commit },
    Ejected = Ejected { draft = candidate, onto = onto, commit = commit },
    Repairing = Repairing { draft = candidate, unmerged = unmerged },
    Landing = Landing { draft = candidate, landing = landing, onto = onto },
    Landed = Landed { landing = landing },
    Replanning = Replanning { draft = candidate },
    Parked = Parked { draft = candidate, question = question },
    TakenOver = TakenOver { draft = candidate },
    Skipped = Skipped,
});

#[derive(Serialize, Deserialize)]
pub struct Candidate {
    base: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    landed_base: Option<String>,
    frozen: String,
    head: String,
    basis: Basis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    conflicts: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    last_words: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    by_person: bool,
    #[serde(default, skip_serializing_if = "AuditStatus::is_not_asked")]
    audit: AuditStatus,
}

mirror_struct!(Candidate = model::Candidate {
    base = base,
    landed_base = landed_base,
    frozen = frozen,
    head = head,
    basis = basis,
    conflicts = conflicts,
    last_words = last_words,
    by_person = is_by_person,
    audit = audit,
});

#[derive(Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
enum Basis {
    Pending,
    Red { proof: RedProof },
    Kind { kind: Kind, word: WaivedBy },
    Done { tests: Vec<String> },
}

mirror_enum!(Basis = evidence::Basis {
    Pending = Pending,
    Red = Red { proof = proof },
    Kind = Waived { kind = kind, word = by },
    Done = AlreadyDone { tests = tests },
});

#[derive(Serialize, Deserialize)]
struct RedProof {
    checks: Vec<String>,
    failed: Vec<String>,
    passed: Vec<String>,
    changed: Vec<String>,
    removed: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    picked: Vec<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    output: String,
}

mirror_struct!(RedProof = evidence::RedProof {
    checks = checks,
    failed = failed,
    passed = passed,
    changed = changed,
    removed = removed,
    files = files,
    picked = picked,
    output = output,
});

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum WaivedBy {
    Plan,
    Agent,
    Ralph,
    Person,
}

mirror_enum!(WaivedBy = evidence::WaivedBy {
    Plan = Plan,
    Agent = Agent,
    Ralph = Ralph,
    Person = Person,
});

#[derive(Serialize, Deserialize)]
pub struct Landing {
    commit: String,
    evidence: Evidence,
    word: Option<WaivedBy>,
    tests: Vec<String>,
    changed: Vec<String>,
    removed: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<String>,
    put_back: Vec<String>,
    flaky: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    audit: Option<Box<Audit>>,
}

mirror_struct!(Landing = model::Landing {
    commit = commit,
    evidence = evidence,
    word = waived_by,
    tests = tests,
    changed = changed,
    removed = removed,
    skipped = skipped,
    put_back = put_back,
    flaky = flaky,
    audit = audit,
});

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Evidence {
    RedGreen,
    RedGreenExitCode,
    Coverage,
    Refactor,
    AlreadyDone,
    ChecksOnly,
}

mirror_enum!(Evidence = evidence::Evidence {
    RedGreen = RedGreen,
    RedGreenExitCode = RedGreenExitCode,
    Coverage = Coverage,
    Refactor = Refactor,
    AlreadyDone = AlreadyDone,
    ChecksOnly = ChecksOnly,
});

#[derive(Serialize, Deserialize)]
pub struct Session {
    id: String,
    spent: Usage,
}

mirror_struct!(Session = model::Session {
    id = id,
    spent = spent,
});
