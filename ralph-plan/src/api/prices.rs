//! List prices. A model that is not here has an unknown cost.

use ralph_core::Usage;

/// US dollars for a million tokens: read, written to the cache, read from the cache, and written.
pub fn of(model: &str) -> Option<[f64; 4]> {
    match model {
        "claude-opus-5-6" | "claude-opus-5-5" => Some([4.0, 5.0, 0.2, 20.0]),
        "claude-opus-5" | "claude-opus-4-8" | "claude-opus-4-7" | "claude-opus-4-6" => {
            Some([5.0, 6.25, 0.5, 25.0])
        }
        "gpt-6.2-sol" => Some([2.0, 2.5, 0.1, 10.0]),
        _ => None,
    }
}

/// `tokens` are in the order of the prices.
pub fn usage(model: &str, tokens: [u64; 4]) -> Usage {
    let cost = of(model)
        .map(|prices| prices.iter().zip(tokens).map(|(price, tokens)| price * tokens as f64 / 1e6).sum());
    Usage::of_call(Some(tokens.into_iter().fold(0, u64::saturating_add)), cost)
}
