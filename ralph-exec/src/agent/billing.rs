//! Who charges for an agent's work.

use std::fmt;

/// Who charges for an agent's work, as far as its login shows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Billing {
    /// The plan of the account that it is signed in to, at this vendor.
    Subscription(&'static str),
    /// Each token is charged to a key, which is in this variable or file.
    Key(String),
    /// A provider that this variable or file names.
    Provider(String),
    /// Ralph does not know the program, or its kind of login.
    Unknown,
}

impl fmt::Display for Billing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subscription(vendor) => write!(f, "billed to your {vendor} plan"),
            Self::Key(place) => write!(f, "billed by the token, to the key in {place}"),
            Self::Provider(place) => write!(f, "billed by the provider in {place}"),
            Self::Unknown => f.write_str("Ralph cannot tell how it is billed"),
        }
    }
}

/// The first of these variables that has a value.
pub fn first_set(variables: &[&str]) -> Option<String> {
    let is_set = |name: &&&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    variables.iter().find(is_set).map(|name| (*name).into())
}
