//! The bounds within which a run works.

use std::time::Duration;

/// The bounds within which a run works.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// Agents at work at once. With one, nothing at all runs side by side.
    pub jobs: usize,
    /// Trees under check at once.
    pub check_jobs: usize,
    /// Fresh conversations for each task.
    pub attempts: u32,
    /// US dollars after which no agent starts.
    pub max_cost: Option<f64>,
    /// Tokens after which no agent starts.
    pub max_tokens: Option<u64>,
    /// The time after which the run stops.
    pub max_time: Duration,
    /// What the run calls `max_time` when it tells the user to raise it, such as a flag.
    pub max_time_name: String,
    /// The first wait after an agent's service, a runner or a sink fails. Later ones double.
    pub back_off: Duration,
    /// Whether a fresh agent audits each task before it lands.
    pub audit: bool,
    /// The most mutants that are tried on one task, for its auditor.
    pub mutants: usize,
    /// The time for those mutants together.
    pub mutant_time: Duration,
    /// Whether a stuck task goes to the advisor.
    pub replan: bool,
    /// Whether a fresh agent tries the product as a whole. It is an auditor, so this needs `audit`.
    pub review: bool,
    /// Whether checks that are red at the start become a first task.
    pub mend: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            jobs: 3,
            check_jobs: 2,
            attempts: 3,
            max_cost: None,
            max_tokens: None,
            max_time: Duration::from_hours(24),
            max_time_name: "max_time".into(),
            back_off: Duration::from_secs(1),
            audit: true,
            mutants: 10,
            mutant_time: Duration::from_mins(2),
            replan: true,
            review: true,
            mend: false,
        }
    }
}

impl Limits {
    /// Outages in a row after which a run gives up. With the default back-off, about an hour.
    pub(crate) const MAX_OUTAGES: u32 = 20;

    /// Whether the run has an acceptance.
    pub fn has_acceptance(&self) -> bool {
        self.review && self.audit
    }

    /// How long to wait after a failure that follows `earlier_failures` others in a row.
    pub(crate) fn wait_after(&self, earlier_failures: u32) -> Duration {
        const LONGEST_FACTOR: u32 = 300;
        let factor = 2_u32.saturating_pow(earlier_failures);
        self.back_off.saturating_mul(factor.min(LONGEST_FACTOR))
    }
}
