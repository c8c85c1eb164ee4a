//! What the protocol leaves to each program.

#[derive(Clone, Copy)]
pub struct Habits {
    pub failures: Failures,
    /// What a person must do if its login is refused.
    pub log_in: &'static str,
    /// What its thought begins with when that only says that it tries a request again.
    pub retry_thought: Option<&'static str>,
    /// Whether it may work with this model, which it has taken by itself.
    pub may_default_to: fn(&str) -> bool,
}

impl Habits {
    pub const UNKNOWN: Self = Self {
        failures: Failures::Unknown,
        retry_thought: None,
        may_default_to: |_| true,
        log_in: "Sign it in, and name the variables and files of its login under its `env` and `read`",
    };
}

/// How a program tells that its service has failed.
#[derive(Clone, Copy, PartialEq)]
pub enum Failures {
    AsErrors,
    /// As chunks of its message that begin like this, and then it ends its turn as usual.
    AsText {
        retry: &'static str,
        error: &'static str,
    },
    Unknown,
}
