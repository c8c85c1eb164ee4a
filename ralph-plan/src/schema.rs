//! JSON Schemas in the subset that both vendors' strict modes accept.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| (settings.inline_subschemas, settings.meta_schema) = (true, None));
    settings
        .with_transform(RecursiveTransform(restrict))
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

fn restrict(schema: &mut Schema) {
    for keyword in ["title", "default", "format", "minimum", "maximum"] {
        schema.remove(keyword);
    }
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), variants.iter().map(|variant| variant["const"].clone()).collect());
    }
    if let Some(Value::Object(properties)) = schema.get("properties") {
        schema.insert("required".into(), json!(properties.keys().collect::<Vec<_>>()));
        schema.insert("additionalProperties".into(), false.into());
    }
}
