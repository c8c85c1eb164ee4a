//! The values that must reach no commit, log, report or message.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use ralph_core::regex;

/// A shorter value would be found in ordinary text too.
const MIN_BYTES: usize = 8;

/// The user's own secrets, as far as this process can see them.
#[derive(Clone, Default)]
pub struct Secrets(Arc<[String]>);

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} secrets", self.0.len())
    }
}

impl Secrets {
    /// Those of `values` that could not be anything else.
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut all = vec![];
        for value in values {
            all.extend(password_in(&value).map(String::from));
            // Output is read line by line.
            all.extend(value.lines().map(|line| line.trim().to_owned()));
        }
        all.retain(|value| is_distinctive(value));
        // One may hold another, and must then be hidden first.
        all.sort_by_key(|value| Reverse(value.len()));
        Self(all.into())
    }

    pub fn found_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let values = self.0.iter().map(String::as_str);
        values.filter(|value| text.contains(value))
    }

    pub fn redact(&self, mut text: String) -> String {
        for value in self.0.iter() {
            if text.contains(value) {
                text = text.replace(value, "[hidden]");
            }
        }
        text
    }
}

/// Whether a variable seems to hold a key, a token or a webhook. This grants nothing: it only
/// decides what is hidden from text, and what an unconfined command does without.
pub fn seems_secret(name: &str, value: &str) -> bool {
    let secret_name = regex!(
        r"(?ix-u) (^|_) (KEY|TOKEN|PASS|PASSWD|PAT|DSN) (_|$) | APIKEY | _AUTH(TOKEN|_IDENT)?$ | SECRET | PASSWORD | WEBHOOK
            | CREDENTIALS | ^ANTHROPIC_CUSTOM_HEADERS$ | ^SSH_AUTH_SOCK$ | ^TEMPORAL_GRPC_META_"
    );
    let is_setting = name == "RALPH_PASS_ENV";
    (secret_name.is_match(name) && !is_setting) || password_in(value).is_some()
}

/// The password in an address such as `postgres://app:PASSWORD@host`.
pub fn password_in(value: &str) -> Option<&str> {
    let found = regex!(r"://[^/:@\s]*:([^/@\s]+)@").captures(value)?;
    Some(found.get(1)?.as_str())
}

/// A word such as `postgres`, a number and a path all turn up in honest work.
fn is_distinctive(value: &str) -> bool {
    let is_ordinary = regex!(r"^([A-Za-z][a-z]{0,14}|[0-9.]{0,15}|-----.*)$").is_match(value);
    let is_path = value.starts_with('/') && Path::new(value).exists();
    value.len() >= MIN_BYTES && !is_ordinary && !is_path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_could_be_nothing_else_is_hidden() {
        for (value, text, expected) in [
            ("sk_test_4eC39", "key sk_test_4eC39.", "key [hidden]."),
            ("db://a:hunter2-x@h/d", "db://a:hunter2-x@h/d", "[hidden]"),
            ("db://a:hunter2-x@h/d", "bad hunter2-x", "bad [hidden]"),
            ("db://a:postgres@h/d", "use postgres", "use postgres"),
            ("-----BEGIN\nAb3dEf6hIj9\n", "Ab3dEf6hIj9", "[hidden]"),
            ("development", "in development", "in development"),
            ("a1", "a1", "a1"),
            ("/usr/bin", "/usr/bin/env", "/usr/bin/env"),
        ] {
            assert_eq!(Secrets::new([value.into()]).redact(text.into()), expected);
        }
    }
}
