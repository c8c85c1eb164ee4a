//! Settings from `RALPH_*` variables.

use std::ffi::OsString;

use serde::Deserialize;
use serde_json::{Value, json};

use super::layer::Layer;
use super::schema::Settings;
use crate::failure::{Failure, Result};

pub fn layer() -> Result<Layer> {
    layer_from(std::env::vars_os())
}

fn layer_from(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Result<Layer> {
    let mut layer = Layer::new();
    for (variable, text) in variables {
        let variable = variable.to_string_lossy();
        if text.is_empty() {
            continue;
        }
        let Some(setting) = setting_named_by(&variable) else {
            continue;
        };
        let value = match text.to_str() {
            Some(text) => parse(&setting, text).map_err(|error| error.to_string()),
            None => Err("it is not UTF-8 text".into()),
        };
        let value = value.map_err(|cause| {
            Failure::new(format!(
                "{variable} is not valid: {cause}. Mend or unset it"
            ))
        })?;
        layer.insert(setting, value);
    }
    Ok(layer)
}

/// Not every `RALPH_*` variable names a setting: Ralph gives agents some, and other tools use the
/// prefix too.
fn setting_named_by(variable: &str) -> Option<String> {
    let mut name = variable
        .strip_prefix("RALPH_")?
        .to_lowercase()
        .replace('_', "-");
    // The flag is `--check`, so its spelling is accepted too.
    if name == "check" {
        name = "checks".into();
    }
    match validate(&name, &Value::Null) {
        Err(error) if error.to_string().starts_with("unknown field") => None,
        _ => Some(name),
    }
}

/// Reads `text` as the first type that the setting accepts: text, JSON, a switch, or a list of
/// lines.
fn parse(setting: &str, text: &str) -> serde_json::Result<Value> {
    let as_text = json!(text);
    let Err(error_as_text) = validate(setting, &as_text) else {
        return Ok(as_text);
    };
    let as_json = serde_json::from_str(text).ok();
    let as_switch = parse_switch(text).map(Value::Bool);
    let as_lines = Some(text.lines().collect());
    [as_json, as_switch, as_lines]
        .into_iter()
        .flatten()
        .find(|value| validate(setting, value).is_ok())
        .ok_or(error_as_text)
}

fn parse_switch(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "on" | "yes" | "1" | "true" => Some(true),
        "off" | "no" | "0" | "false" => Some(false),
        _ => None,
    }
}

fn validate(setting: &str, value: &Value) -> serde_json::Result<()> {
    Settings::deserialize(json!({ setting: value }))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use super::*;

    fn read(variable: &str, text: &[u8]) -> Result<Value> {
        layer_from([(variable.into(), OsString::from_vec(text.into()))]).map(Value::Object)
    }

    #[test]
    fn a_variable_takes_the_type_of_its_setting() {
        for (variable, text, expected) in [
            ("RALPH_BRANCH", "1", json!({"branch": "1"})),
            ("RALPH_JOBS", "1", json!({"jobs": 1})),
            ("RALPH_OFFLINE", "1", json!({"offline": true})),
            ("RALPH_SANDBOX", "Off", json!({"sandbox": false})),
            ("RALPH_CHECK", "a\nb", json!({"checks": ["a", "b"]})),
            ("RALPH_PASS_ENV", r#"["A"]"#, json!({"pass-env": ["A"]})),
            ("RALPH_JOBS", "", json!({})),
            ("RALPH_TASK_ID", "T1", json!({})),
            ("JOBS", "1", json!({})),
        ] {
            assert_eq!(read(variable, text.as_bytes()).unwrap(), expected);
        }
    }

    #[test]
    fn a_setting_that_is_not_text_is_refused() {
        let failure = read("RALPH_WAKE", b"\xff").unwrap_err().to_string();
        assert_eq!(
            failure,
            "RALPH_WAKE is not valid: it is not UTF-8 text. Mend or unset it"
        );
        assert_eq!(read("RALPH_TASK_TITLE", b"\xff").unwrap(), json!({}));
    }
}
