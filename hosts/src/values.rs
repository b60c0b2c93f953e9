//! Reading a host's JSON, in which any member may be missing.

use serde_json::Value;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn sum(usage: &Value, names: &[&str]) -> u64 {
    names.iter().filter_map(|name| usage[*name].as_u64()).sum()
}

/// A value without JSON's escapes, which would hide a key from redaction.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(words) => words.clone(),
        Value::Array(values) => values.iter().map(plain).collect::<Vec<_>>().join("\n"),
        Value::Object(block) if value["type"] == "image" && block.contains_key("source") => {
            "[image]".to_owned()
        }
        Value::Object(_) if value["type"] == "text" => plain(&value["text"]),
        Value::Object(members) => members
            .iter()
            .map(|(name, member)| format!("{name}: {}", plain(member)))
            .collect::<Vec<_>>()
            .join(", "),
        other => other.to_string(),
    }
}
