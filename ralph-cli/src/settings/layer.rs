//! The settings that one source gives, and how sources override each other.

use serde_json::{Map, Value};

/// Values by the names of their settings.
pub type Layer = Map<String, Value>;

/// Lays each layer over those before it. Tables such as `agents` are joined; other values are
/// replaced.
pub fn merge(layers: impl IntoIterator<Item = Layer>) -> Layer {
    let mut merged = Layer::new();
    for (name, value) in layers.into_iter().flatten() {
        match (merged.get_mut(&name), value) {
            // A flag that was not given.
            (_, Value::Null) => {}
            (Some(Value::Object(earlier)), Value::Object(later)) => earlier.extend(later),
            (_, value) => {
                merged.insert(name, value);
            }
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn later_layers_replace_values_and_add_to_tables() {
        let layers = [
            json!({"jobs": 1, "agent": "a", "checks": ["x"], "agents": {"a": 1}}),
            json!({"jobs": 2, "agent": null, "checks": ["y"], "agents": {"b": 2}}),
        ];
        let merged = merge(layers.map(|layer| layer.as_object().unwrap().clone()));
        assert_eq!(
            Value::Object(merged),
            json!({"jobs": 2, "agent": "a", "checks": ["y"], "agents": {"a": 1, "b": 2}})
        );
    }
}
