//! Which of Ralph's own variables a command gets.

use std::collections::BTreeMap;
use std::env;

use ralph_core::{ecosystem, regex};

use super::tool_settings::without_user;
use crate::os::secrets::seems_secret;

/// The variables of this process. One that is not text is never passed on.
pub fn own_variables() -> impl Iterator<Item = (String, String)> {
    env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

/// Whether `name` matches one of `patterns`, in which a `*` at either end stands for any text.
pub fn matches_any(patterns: &[impl AsRef<str>], name: &str) -> bool {
    patterns.iter().map(AsRef::as_ref).any(|pattern| {
        match (pattern.strip_suffix('*'), pattern.strip_prefix('*')) {
            (Some(start), _) => name.starts_with(start),
            (_, Some(end)) => name.ends_with(end),
            _ => name == pattern,
        }
    })
}

/// Nothing can be downloaded without the proxy, so it keeps even a password.
fn is_proxy(name: &str) -> bool {
    regex!("(?i-u)^(https?|all|no)_proxy$").is_match(name)
}

/// What a confined command gets: the variables that configure toolchains, less their logins.
pub fn for_confined(own: impl Iterator<Item = (String, String)>) -> BTreeMap<String, String> {
    let usual = ecosystem::home(|home| home.variables);
    let moving = ecosystem::home(|home| home.moved_by);
    let mut variables = BTreeMap::new();
    for (name, value) in own {
        if is_proxy(&name) {
            variables.insert(name, value);
            continue;
        }
        // Its own home folder takes the place of these.
        let is_moving = moving.iter().any(|(variable, _)| *variable == name);
        let value = without_user(&value);
        if matches_any(&usual, &name) && !is_moving && !seems_secret(&name, &value) {
            variables.insert(name, value);
        }
    }
    variables
}

/// What a program gets that is not confined, and could look for more by itself.
pub fn for_unconfined(own: impl Iterator<Item = (String, String)>) -> BTreeMap<String, String> {
    own.filter(|(name, value)| is_proxy(name) || !seems_secret(name, value))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_confined_command_gets_only_what_configures_its_tools() {
        for (name, value, expected) in [
            ("LANG", "C", Some("C")),
            ("LC_ALL", "C", Some("C")),
            ("CURL_CA_BUNDLE", "/ca", Some("/ca")),
            ("https_proxy", "http://a:b@p", Some("http://a:b@p")),
            ("PIP_INDEX_URL", "https://a:b@p/s", Some("https://p/s")),
            ("CARGO_REGISTRY_TOKEN", "x", None),
            ("npm_config__authToken", "x", None),
            ("CARGO_HOME", "/c", None),
            ("STRIPE", "x", None),
            ("DATABASE_URL", "postgres://db", None),
        ] {
            let given = for_confined([(name.into(), value.into())].into_iter());
            assert_eq!(given.get(name).map(String::as_str), expected, "{name}");
        }
    }
}
