//! Tokens and money spent.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// What one or more model calls spent. A figure that nobody reported is unknown, never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Tokens read (cached ones included) and written.
    pub tokens: Option<u64>,
    /// US dollars, at list price.
    pub cost: Option<f64>,
    /// Whether some calls in this sum reported no cost, so that it is a lower bound.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

impl Usage {
    /// The usage of one call.
    pub fn of_call(tokens: Option<u64>, cost: Option<f64>) -> Self {
        Self {
            tokens,
            cost,
            partial: cost.is_none(),
        }
    }

    /// The cost for people: `$1.20`, `at least $1.20` or `unknown`.
    pub fn cost_text(&self) -> String {
        match self.cost {
            Some(cost) if self.partial => format!("at least ${cost:.2}"),
            Some(cost) => format!("${cost:.2}"),
            None => "unknown".into(),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        if let Some(tokens) = other.tokens {
            self.tokens = Some(self.tokens.unwrap_or(0).saturating_add(tokens));
        }
        if let Some(cost) = other.cost {
            self.cost = Some(self.cost.unwrap_or(0.0) + cost);
        }
        self.partial |= other.partial;
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cost = self.cost_text();
        match self.tokens {
            Some(tokens) => write!(f, "tokens {tokens}, cost {cost}"),
            None => write!(f, "tokens unknown, cost {cost}"),
        }
    }
}
