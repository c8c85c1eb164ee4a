//! List prices. A model that is not here has an unknown cost.

use ralph_core::Usage;

/// The tokens of one call, by what they cost.
#[derive(Clone, Copy, Default)]
pub struct Tokens {
    /// Read, apart from those that went into the cache or came from it.
    pub input: u64,
    pub cache_write: u64,
    pub cache_read: u64,
    pub output: u64,
}

impl Tokens {
    pub fn total(self) -> u64 {
        self.input
            .saturating_add(self.cache_write)
            .saturating_add(self.cache_read)
            .saturating_add(self.output)
    }

    /// What these tokens come to with `model`.
    pub fn usage(self, model: &str) -> Usage {
        let cost = Prices::of(model).map(|prices| prices.cost(self));
        Usage::of_call(Some(self.total()), cost)
    }
}

/// US dollars for a million of each kind of [`Tokens`].
pub struct Prices {
    input: f64,
    cache_write: f64,
    cache_read: f64,
    output: f64,
}

impl Prices {
    pub fn of(model: &str) -> Option<Self> {
        match model {
            "claude-opus-5-6" | "claude-opus-5-5" => Some(Self {
                input: 4.0,
                cache_write: 5.0,
                cache_read: 0.2,
                output: 20.0,
            }),
            "claude-opus-5" | "claude-opus-4-8" | "claude-opus-4-7" | "claude-opus-4-6" => {
                Some(Self {
                    input: 5.0,
                    cache_write: 6.25,
                    cache_read: 0.5,
                    output: 25.0,
                })
            }
            "gpt-6.2-sol" => Some(Self {
                input: 2.0,
                cache_write: 2.5,
                cache_read: 0.1,
                output: 10.0,
            }),
            _ => None,
        }
    }

    fn cost(&self, tokens: Tokens) -> f64 {
        let dollars = |price: f64, count: u64| price * count as f64 / 1e6;
        dollars(self.input, tokens.input)
            + dollars(self.cache_write, tokens.cache_write)
            + dollars(self.cache_read, tokens.cache_read)
            + dollars(self.output, tokens.output)
    }
}
