//! Why a sink did not take a message.

use std::time::Duration;

/// Why a sink did not take a message, and whether it may later.
#[derive(Debug)]
pub struct DeliveryFailure {
    pub cause: String,
    pub retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    Soon,
    /// The service asked to be left alone for this long.
    After(Duration),
    /// The address is wrong or gone. Services ban those who keep trying one.
    Never,
}

impl From<String> for DeliveryFailure {
    fn from(cause: String) -> Self {
        let retry = Retry::Soon;
        Self { cause, retry }
    }
}
