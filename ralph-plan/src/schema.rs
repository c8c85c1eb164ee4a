//! JSON Schemas in the subset that both vendors' strict modes accept.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

pub fn schema_of<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings
        .with_transform(RecursiveTransform(make_strict))
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

fn make_strict(schema: &mut Schema) {
    for keyword in ["title", "default", "format", "minimum", "maximum"] {
        schema.remove(keyword);
    }
    // An enum with documented variants comes as a `oneOf` of constants.
    if let Some(Value::Array(variants)) = schema.remove("oneOf") {
        let names: Value = variants
            .iter()
            .map(|variant| variant["const"].clone())
            .collect();
        schema.insert("type".into(), "string".into());
        schema.insert("enum".into(), names);
    }
    // Strict modes allow neither optional nor unknown properties.
    if let Some(Value::Object(properties)) = schema.get("properties") {
        let names: Vec<&String> = properties.keys().collect();
        schema.insert("required".into(), json!(names));
        schema.insert("additionalProperties".into(), false.into());
    }
}
