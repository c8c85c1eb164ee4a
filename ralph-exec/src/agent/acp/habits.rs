//! What the protocol leaves to each program.

#[derive(Clone, Copy)]
pub struct Habits {
    pub failures: Failures,
    /// What a person must do if its login is refused.
    pub log_in: &'static str,
}

impl Habits {
    pub const UNKNOWN: Self = Self {
        failures: Failures::Unknown,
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
