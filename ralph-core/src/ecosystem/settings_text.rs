//! Picking out of a settings file the part that defines a check.

use regex::Regex;
use serde_json::Value;

/// The values at these JSON pointers in a TOML file. A file that is not valid has none of them.
pub fn toml_values(text: &str, pointers: &[impl AsRef<str>]) -> Vec<Option<Value>> {
    let document = toml::from_str::<Value>(text).ok();
    pointers
        .iter()
        .map(|pointer| document.as_ref()?.pointer(pointer.as_ref()).cloned())
        .collect()
}

/// Every match of `pattern`, without its white space.
pub fn matches(pattern: &Regex, text: &str) -> Vec<String> {
    pattern
        .find_iter(text)
        .map(|found| found.as_str().split_whitespace().collect())
        .collect()
}
