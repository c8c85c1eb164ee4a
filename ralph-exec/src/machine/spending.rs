//! What counts towards the limits on cost and tokens.

use ralph_core::Usage;

use crate::model::Limits;

#[derive(Clone, Debug, Default)]
pub struct Spending {
    /// Since the run was last started by a person.
    spent: Usage,
    costliest_launch: Usage,
    /// Whether an agent has completed its work since then, and reported no tokens.
    has_uncounted_launch: bool,
}

impl Spending {
    /// A launch that crashed before it could report counts as the costliest so far.
    pub fn charge(&mut self, usage: Usage, agent_completed: bool, agent_crashed: bool) {
        self.has_uncounted_launch |= agent_completed && usage.tokens.is_none();
        let costliest = &mut self.costliest_launch;
        if usage.tokens > costliest.tokens {
            costliest.tokens = usage.tokens;
        }
        if usage.cost > costliest.cost {
            costliest.cost = usage.cost;
        }
        if agent_crashed && usage.cost.is_none() {
            self.spent += self.costliest_launch;
        } else {
            self.spent += usage;
        }
    }

    pub fn start_anew(&mut self) {
        self.spent = Usage::default();
        self.has_uncounted_launch = false;
    }

    /// US dollars, if there is a limit.
    pub fn budget_left(&self, limits: &Limits) -> Option<f64> {
        Some(limits.max_cost? - self.spent.cost.unwrap_or(0.0))
    }

    /// Whether the limits leave room for `more`. What is not known does not fit under a limit.
    pub fn can_afford(&self, more: Usage, limits: &Limits) -> bool {
        let spent_tokens = self.spent.tokens.unwrap_or(0);
        let has_money = |left| more.cost.is_some_and(|cost| cost <= left);
        let has_tokens = |max| {
            more.tokens
                .is_some_and(|tokens| spent_tokens + tokens <= max)
        };
        self.budget_left(limits).is_none_or(has_money) && limits.max_tokens.is_none_or(has_tokens)
    }

    pub fn has_reached_cost_limit(&self, limits: &Limits) -> bool {
        limits.max_cost.is_some() && self.spent.cost >= limits.max_cost
    }

    pub fn cannot_keep_token_limit(&self, limits: &Limits) -> bool {
        limits.max_tokens.is_some() && self.has_uncounted_launch
    }

    pub fn has_reached_token_limit(&self, limits: &Limits) -> bool {
        limits.max_tokens.is_some() && self.spent.tokens >= limits.max_tokens
    }
}
