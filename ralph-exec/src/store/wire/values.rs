//! The small values that events are made of.

use ralph_core::checks::Check;
use ralph_core::{checklist, evidence};
use serde::{Deserialize, Serialize};

use super::mirror::{Convert, mirror_enum, mirror_struct};
use crate::model;

impl Convert<u64> for model::JobId {
    fn convert(self) -> u64 {
        self.0
    }
}

impl Convert<model::JobId> for u64 {
    fn convert(self) -> model::JobId {
        model::JobId(self)
    }
}

impl Convert<String> for Check {
    fn convert(self) -> String {
        self.command
    }
}

impl Convert<Check> for String {
    fn convert(self) -> Check {
        Check::new(self)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Usage {
    tokens: Option<u64>,
    cost: Option<f64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
}

mirror_struct!(Usage = ralph_core::Usage {
    tokens = tokens,
    cost = cost,
    partial = partial,
});

#[derive(Serialize, Deserialize)]
pub struct Refusal {
    reason: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    output: String,
}

mirror_struct!(Refusal = evidence::RefusalText {
    reason = reason,
    output = output,
});

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Behaviour,
    Coverage,
    Refactor,
    Chore,
    Manual,
}

mirror_enum!(Kind = checklist::Kind {
    Behaviour = Behaviour,
    Coverage = Coverage,
    Refactor = Refactor,
    Chore = Chore,
    Manual = Manual,
});

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Baseline,
    Tests,
    RedGate,
    Build,
    Experiments,
    Audit,
    Rebase,
    Stack,
    GreenGate,
    Repair,
    Land,
    Replan,
    Review,
}

mirror_enum!(Step = model::Step {
    Baseline = Baseline,
    Tests = Tests,
    RedGate = RedGate,
    Build = Build,
    Experiments = Experiments,
    Audit = Audit,
    Rebase = Rebase,
    Stack = Stack,
    GreenGate = GreenGate,
    Repair = Repair,
    Land = Land,
    Replan = Replan,
    Review = Acceptance,
});

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Penalty {
    Attempt,
    Repair,
    Dispute,
    Free,
}

mirror_enum!(Penalty = model::Penalty {
    Attempt = Attempt,
    Repair = Repair,
    Dispute = Dispute,
    Free = Free,
});

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitCause {
    UsageLimit,
    Outage,
    Fault,
}

mirror_enum!(WaitCause = model::WaitCause {
    UsageLimit = UsageLimit,
    Outage = Outage,
    Fault = Fault,
});

#[derive(Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum End {
    Finished,
    Stopped { reason: String },
    Failed { reason: String },
    Refused { refusal: Refusal },
    Interrupted,
}

mirror_enum!(End = model::End {
    Finished = Finished,
    Stopped = Stopped { reason = reason },
    Failed = Failed { reason = reason },
    Refused = Refused { refusal = refusal },
    Interrupted = Interrupted,
});

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    checks: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    services: Vec<String>,
    by_exit_code: Vec<String>,
    known_failures: Vec<String>,
    footing: BaselineStatus,
}

mirror_struct!(Baseline = model::Baseline {
    checks = checks,
    services = services,
    by_exit_code = by_exit_code,
    known_failures = known_failures,
    footing = status,
});

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BaselineStatus {
    Unchecked,
    Empty,
    Red,
    Firm,
}

mirror_enum!(BaselineStatus = model::BaselineStatus {
    Unchecked = Unchecked,
    Empty = EmptyProject,
    Red = Red,
    Firm = Ready,
});
