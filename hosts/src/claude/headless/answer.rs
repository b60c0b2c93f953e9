//! The structured answer of a step with a schema: its status around its output.
//!
//! The output is optional in it, so that an agent that failed need not make one up.

use serde_json::{Value, json};

use crate::headless::{Answer, AnswerStatus};

const OUTPUT_POINTER: &str = "#/properties/output";

pub fn schema_around(output_schema: &Value) -> Value {
    let mut output = output_schema.clone();
    if let Some(members) = output.as_object_mut() {
        // Only a schema's root may have these.
        members.remove("$schema");
        members.remove("$id");
    }
    move_references(&mut output);
    json!({
        "type": "object",
        "required": ["status"],
        "additionalProperties": false,
        "properties": {
            "status": {
                "enum": ["done", "failed", "blocked"],
                "description": "done if all the work is done, failed if it is not, \
                    blocked if a person must first clear the way. Give `output` with done.",
            },
            "reason": {
                "type": "string",
                "description": "With failed or blocked: what stood in the way. With done: what the next \
                    agent needs to know and `output` does not hold, such as the grounds for a verdict.",
            },
            "output": output,
        },
    })
}

/// Points each reference within the schema to the schema's new place.
fn move_references(value: &mut Value) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                if key == "$ref"
                    && let Some(pointer) = member.as_str().and_then(|target| target.strip_prefix('#'))
                    && (pointer.is_empty() || pointer.starts_with('/'))
                {
                    *member = json!(format!("{OUTPUT_POINTER}{pointer}"));
                } else {
                    move_references(member);
                }
            }
        }
        Value::Array(values) => values.iter_mut().for_each(move_references),
        _ => {}
    }
}

pub fn read(given: &Value) -> Option<Answer> {
    let status = match given["status"].as_str()? {
        "done" => AnswerStatus::Done,
        "failed" => AnswerStatus::Failed,
        "blocked" => AnswerStatus::Blocked,
        _ => return None,
    };
    let reason = given["reason"].as_str().unwrap_or_default().to_owned();
    Some(Answer { status, reason, output: given.get("output").cloned() })
}
