//! The Responses API, which Codex speaks, in front of the same scripts as the Messages API.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::model::{Stage, fresh_id, reply_to, text_of};
use super::script::Fault;

pub(super) async fn answer(State(stage): State<Arc<Mutex<Stage>>>, Json(request): Json<Value>) -> Response {
    match reply_to(&stage, as_messages(request)).await {
        Ok(blocks) => ([(header::CONTENT_TYPE, "text/event-stream")], stream(&blocks)).into_response(),
        Err(Fault::UsageLimit(resets_at)) => {
            let error = json!({"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at});
            (StatusCode::TOO_MANY_REQUESTS, Json(json!({"error": error}))).into_response()
        }
        Err(Fault::Status(status)) => {
            let error = json!({"error": {"message": "scripted failure"}});
            (StatusCode::from_u16(status).unwrap(), Json(error)).into_response()
        }
    }
}

/// The request as scripts know one, with the real one under `original`.
fn as_messages(request: Value) -> Value {
    let (mut system, mut messages) = (Vec::new(), Vec::<Value>::new());
    for item in request["input"].as_array().unwrap() {
        let text = json!({"text": text_of(item.get("output").unwrap_or(item))});
        if item["role"] == "developer" {
            system.push(text);
            continue;
        }
        let is_models = item["role"] == "assistant" || item["type"] == "custom_tool_call";
        let role = if is_models { "assistant" } else { "user" };
        match messages.last_mut().filter(|last| last["role"] == role) {
            Some(last) => last["content"].as_array_mut().unwrap().push(text),
            None => messages.push(json!({"role": role, "content": [text]})),
        }
    }
    json!({"model": request["model"], "tools": ["exec"], "system": system, "messages": messages, "original": request})
}

/// Each reply uses 100 input and 20 output tokens.
fn stream(blocks: &[Value]) -> String {
    let id = fresh_id("resp");
    let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
    events
        .extend(blocks.iter().map(|block| json!({"type": "response.output_item.done", "item": item(block)})));
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "total_tokens": 120});
    events.push(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}));
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// Current models reach their tools only through JavaScript that they give to `exec`.
fn item(block: &Value) -> Value {
    let Some(tool) = block["name"].as_str() else {
        let content = json!([{"type": "output_text", "text": block["text"]}]);
        return json!({"type": "message", "role": "assistant", "id": fresh_id("msg"), "content": content});
    };
    let script = format!("text(await tools.{tool}({}))", block["input"]);
    json!({"type": "custom_tool_call", "call_id": fresh_id("call"), "name": "exec", "input": script})
}
