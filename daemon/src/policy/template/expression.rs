//! Expressions without braces: `when`, `expect`, `for_each`, and an input that keeps its type.

use serde_json::Value;

use super::data::Data;
use super::{describe, environment, environment_for};

pub fn evaluate(source: &str, values: &Value) -> Result<Value, String> {
    let data = Data::new(values);
    let environment = environment_for(&data);
    let expression = environment.compile_expression(source).map_err(describe)?;
    let value = expression.eval(data.root).map_err(|error| {
        let culprit = error.range().and_then(|range| source.get(range)).unwrap_or(source);
        format!("{} at `{culprit}`", describe(error))
    })?;
    // A misspelt member must not pass for false.
    if value.is_undefined() {
        return Err(format!("`{}` has no value", source.trim()));
    }
    data.printer.json(&value).map_err(describe)
}

/// The expression of a template such as `{{ vars.limit }}`, which holds nothing else.
pub fn sole_expression(template: &str) -> Option<&str> {
    let inside = template.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    environment().compile_expression(inside).ok()?;
    Some(inside)
}
