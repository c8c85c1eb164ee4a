//! Reading the names of packages out of manifests, for people to see.

use regex::Regex;
use serde_json::Value;

pub fn from_json(text: &str) -> Option<Value> {
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
}

pub fn from_toml(text: &str) -> Option<Value> {
    toml::from_str(text.trim_start_matches('\u{feff}')).ok()
}

/// What is listed under each key of `manifest`, at any depth, that matches `section`: the keys of a
/// table, or the texts of a list.
pub fn listed_under(manifest: &Value, section: &Regex) -> Vec<String> {
    let mut names = vec![];
    for (key, value) in manifest.as_object().into_iter().flatten() {
        if section.is_match(key) {
            names.extend(entries(value));
        } else {
            names.extend(listed_under(value, section));
        }
    }
    names
}

fn entries(section: &Value) -> Vec<String> {
    match section {
        Value::Array(items) => items
            .iter()
            .filter_map(Value::as_str)
            .map(String::from)
            .collect(),
        // A list under a key is a group of packages.
        Value::Object(table) => table
            .iter()
            .flat_map(|(key, value)| {
                if value.is_array() {
                    entries(value)
                } else {
                    vec![key.clone()]
                }
            })
            .collect(),
        _ => vec![],
    }
}

/// The first group of each match.
pub fn captured(text: &str, pattern: &Regex) -> Vec<String> {
    pattern
        .captures_iter(text)
        .map(|found| found[1].to_owned())
        .collect()
}
