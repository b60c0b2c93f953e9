//! A pipeline's `inputs`: typing the values that it is given, and refusing those that do not fit.

use orchd_proto::pipeline::Pipeline;
use serde_json::{Map, Value};

use crate::policy::text::gist;

/// The values that the pipeline's templates see as `vars`, or everything that is wrong with them.
/// A pipeline with no `inputs` takes any values as they are.
pub fn resolve(pipeline: &Pipeline, mut given: Map<String, Value>) -> Result<Map<String, Value>, String> {
    let Some(inputs) = &pipeline.inputs else { return Ok(given) };
    let mut vars = Map::new();
    let mut faults = Vec::new();
    for (name, schema) in inputs {
        match given.remove(name).or_else(|| schema.get("default").cloned()) {
            None => faults.push(missing(name, schema)),
            Some(value) => match typed(name, schema, value) {
                Ok(value) => _ = vars.insert(name.clone(), value),
                Err(fault) => faults.push(fault),
            },
        }
    }
    faults.extend(given.keys().map(|name| undeclared(name, inputs)));
    if faults.is_empty() { Ok(vars) } else { Err(format!("{}: {}", pipeline.name, faults.join("; "))) }
}

/// The same for values that replace some of a run's own. Those that are not inputs are left alone.
pub fn retyped(pipeline: &Pipeline, given: Map<String, Value>) -> Result<Map<String, Value>, String> {
    let mut vars = Map::new();
    for (name, value) in given {
        let value = match pipeline.inputs.as_ref().and_then(|inputs| inputs.get(&name)) {
            Some(schema) => typed(&name, schema, value)?,
            None => value,
        };
        vars.insert(name, value);
    }
    Ok(vars)
}

pub fn check_declaration(name: &str, schema: &Value) -> Result<(), String> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_');
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err(format!("the input `{name}` needs a name of letters, digits, `-` and `_`"));
    }
    if !schema.is_object() {
        return Err(format!(
            "the input `{name}` needs a JSON Schema, such as {{type: integer, default: 20}}"
        ));
    }
    if let Err(error) = jsonschema::validator_for(schema) {
        return Err(format!(
            "the input `{name}` is not a valid JSON Schema: {}",
            gist(&error.to_string(), 200)
        ));
    }
    match schema.get("default") {
        Some(default) => {
            typed(name, schema, default.clone()).map(drop).map_err(|fault| format!("the default of {fault}"))
        }
        None => Ok(()),
    }
}

pub fn missing(name: &str, schema: &Value) -> String {
    match schema["description"].as_str() {
        Some(description) => format!("the input `{name}` is missing ({})", gist(description, 200)),
        None => format!("the input `{name}` is missing"),
    }
}

pub fn undeclared(name: &str, inputs: &Map<String, Value>) -> String {
    let names: Vec<_> = inputs.keys().map(String::as_str).collect();
    match names[..] {
        [] => format!("`{name}` is not an input, and it has none"),
        _ => format!("`{name}` is not one of its inputs, which are {}", names.join(", ")),
    }
}

/// A command line gives only text. So text that the schema refuses is read as JSON, and tried again.
pub fn typed(name: &str, schema: &Value, value: Value) -> Result<Value, String> {
    let validator = jsonschema::validator_for(schema)
        .map_err(|error| format!("the schema of the input `{name}` is invalid: {error}"))?;
    if validator.is_valid(&value) {
        return Ok(value);
    }
    let parsed = value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value);
    match validator.validate(&parsed) {
        Ok(()) => Ok(parsed),
        Err(error) => Err(format!("the input `{name}` is not valid: {}", gist(&error.to_string(), 200))),
    }
}
