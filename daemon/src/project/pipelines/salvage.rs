//! The other problems of a file that does not have a pipeline's shape. The parser tells only its first.

use orchd_proto::pipeline::Pipeline;
use serde_json::{Map, Value, json};

use super::checks::{self, Fault};
use super::yaml;
use crate::policy::catalog::Catalog;
use crate::project::ProjectLocation;

/// Each key is parsed alone, so a file with more than a pipeline can have gets only its first error.
const MAX_KEYS: usize = 5_000;

#[derive(Default)]
pub struct Salvaged {
    pub faults: Vec<Fault>,
    /// The pipeline without its faulty keys.
    pub rest: Option<Pipeline>,
}

/// Takes out each key that does not parse, and checks the steps that had no such key.
pub fn salvage(text: &str, place: &ProjectLocation, catalog: &Catalog) -> Salvaged {
    let Some(Value::Object(mut top)) = yaml::parse_loosely(text) else { return Salvaged::default() };
    let Some(Value::Array(mut steps)) = top.remove("steps") else { return Salvaged::default() };
    let keys: usize = steps.iter().filter_map(Value::as_object).map(Map::len).sum();
    if keys + top.len() > MAX_KEYS {
        return Salvaged::default();
    }

    let mut faults = Vec::new();
    let as_top = |key: &str, value: &Value| {
        let mut file = json!({"name": "name", "steps": []});
        file[key] = value.clone();
        file
    };
    for (key, message) in take_faulty_keys(&mut top, "name", as_top) {
        faults.push(Fault::at_top(&key, message));
    }
    let as_step = |key: &str, value: &Value| {
        let mut file = json!({"name": "name", "steps": [{"id": "id"}]});
        file["steps"][0][key] = value.clone();
        file
    };
    for (index, step) in steps.iter_mut().enumerate() {
        let Value::Object(step) = step else { return Salvaged::default() };
        for (key, message) in take_faulty_keys(step, "id", as_step) {
            faults.push(Fault { step: Some(index), key, message });
        }
    }
    if faults.is_empty() {
        return Salvaged::default();
    }

    top.insert("steps".to_owned(), Value::Array(steps));
    let rest = yaml::parse(&Value::Object(top).to_string()).ok();
    if let Some(rest) = &rest {
        let mut others = checks::faults(rest, place, catalog);
        others.retain(|other| faults.iter().all(|fault| fault.step != other.step));
        faults.extend(others);
    }
    Salvaged { faults, rest }
}

/// `file_with` makes a pipeline that is sound apart from one key. The `required` key is left in place.
fn take_faulty_keys(
    keys: &mut Map<String, Value>,
    required: &str,
    file_with: impl Fn(&str, &Value) -> Value,
) -> Vec<(String, String)> {
    let mut faulty = Vec::new();
    if !keys.contains_key(required) {
        faulty.push((required.to_owned(), format!("the key `{required}` is missing")));
    }
    keys.retain(|key, value| match yaml::parse(&file_with(key, value).to_string()) {
        Ok(_) => true,
        Err((_, message)) => {
            faulty.push((key.clone(), message));
            false
        }
    });
    keys.entry(required).or_insert(json!("?"));
    faulty
}
