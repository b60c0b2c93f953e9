//! A Messages API that answers from scripts. `responses` serves the same scripts to Codex.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

use super::script::{Fault, Reply};
use super::{Turn, say};

/// The host puts this in the model's mouth when it resumes a session that was cut short.
const FILLER: &str = "No response requested.";

pub struct Model {
    pub url: String,
    stage: Arc<Mutex<Stage>>,
    runtime: Option<Runtime>,
}

#[derive(Default)]
pub(super) struct Stage {
    scripts: HashMap<String, Vec<Turn>>,
    requests: HashMap<String, Vec<Value>>,
}

impl Model {
    pub fn start() -> Self {
        let stage = Arc::<Mutex<Stage>>::default();
        let routes = Router::new()
            .route("/v1/messages", post(answer))
            .route("/v1/messages/count_tokens", post(async || Json(json!({"input_tokens": 100}))))
            .route("/v1/responses", post(super::responses::answer))
            .layer(DefaultBodyLimit::disable())
            .with_state(stage.clone());
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self { url, stage, runtime: Some(runtime) }
    }

    pub fn script(&self, key: &str, turns: Vec<Turn>) {
        self.stage.lock().unwrap().scripts.insert(key.to_owned(), turns);
    }

    pub fn requests(&self, key: &str) -> Vec<Value> {
        self.stage.lock().unwrap().requests.get(key).cloned().unwrap_or_default()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // A turn may still be waiting at a gate.
        self.runtime.take().unwrap().shutdown_background();
    }
}

impl Stage {
    /// Records the request, and finds the turn that answers it.
    fn next_turn(&mut self, request: &Value) -> Option<Turn> {
        // Requests without tools are the host's own chores, such as making a title.
        request["tools"].get(0)?;
        let messages = request["messages"].as_array()?;
        let key = self.key_in(&text_of(messages.iter().find(|message| message["role"] == "user")?))?;
        self.requests.entry(key.clone()).or_default().push(request.clone());
        self.scripts[&key].get(replies(request).count()).cloned()
    }

    /// A brief may quote other agents' tasks, so its own task is searched first.
    fn key_in(&self, opening: &str) -> Option<String> {
        let task = opening.rsplit_once("## Task").map(|(_, task)| task);
        task.into_iter().chain([opening]).find_map(|text| {
            let found = self.scripts.keys().filter_map(|key| Some((text.find(key)?, key)));
            // At one position, STEP10 is meant rather than STEP1.
            found.min_by_key(|(at, key)| (*at, usize::MAX - key.len())).map(|(_, key)| key.clone())
        })
    }
}

fn replies(request: &Value) -> impl Iterator<Item = &Value> {
    let messages = request["messages"].as_array().into_iter().flatten();
    messages.filter(|message| message["role"] == "assistant" && text_of(message) != FILLER)
}

/// What a model that follows its brief says when its script has run out.
fn unscripted(request: &Value) -> Turn {
    let messages = request["messages"].as_array().into_iter().flatten();
    let asked: Vec<_> = messages.filter(|message| message["role"] == "user").map(text_of).collect();
    let report = replies(request).map(text_of).filter(|text| !["", "done"].contains(&text.trim())).last();
    // The host may ask for structured output after that, and the report is then given once more.
    let is_sent_back = asked.iter().any(|text| text.contains("orchd: your report was not accepted"));
    let brief = format!("{} {}", text_of(&request["system"]), asked.first().cloned().unwrap_or_default());
    match report {
        Some(report) if is_sent_back && report.starts_with("STATUS: ") => say(report),
        Some(report) if is_sent_back => say(format!("STATUS: DONE\n{report}")),
        None if is_sent_back || brief.contains("`STATUS: DONE`") => say("STATUS: DONE\ndone"),
        Some(_) | None => say("done"),
    }
}

pub(super) async fn reply_to(stage: &Mutex<Stage>, request: Value) -> Reply {
    let turn = stage.lock().unwrap().next_turn(&request).unwrap_or_else(|| unscripted(&request));
    // A script that panics has said why, and the host gets an error.
    tokio::task::spawn_blocking(move || turn.reply(&request)).await.unwrap_or(Err(Fault::Status(400)))
}

async fn answer(State(stage): State<Arc<Mutex<Stage>>>, Json(request): Json<Value>) -> Response {
    let model = request["model"].clone();
    match reply_to(&stage, request).await {
        Ok(blocks) => ([(header::CONTENT_TYPE, "text/event-stream")], stream(&model, blocks)).into_response(),
        Err(Fault::UsageLimit(resets_at)) => {
            let headers = [
                ("anthropic-ratelimit-unified-status", "rejected".to_owned()),
                ("anthropic-ratelimit-unified-reset", resets_at.to_string()),
                ("anthropic-ratelimit-unified-representative-claim", "five_hour".to_owned()),
            ];
            let error =
                json!({"type": "error", "error": {"type": "rate_limit_error", "message": "scripted limit"}});
            (StatusCode::TOO_MANY_REQUESTS, headers, Json(error)).into_response()
        }
        Err(Fault::Status(status)) => {
            let kind = match status {
                401 => "authentication_error",
                429 => "rate_limit_error",
                529 => "overloaded_error",
                500.. => "api_error",
                _ => "invalid_request_error",
            };
            let error = json!({"type": "error", "error": {"type": kind, "message": "scripted failure"}});
            (StatusCode::from_u16(status).unwrap(), Json(error)).into_response()
        }
    }
}

/// A reply as server-sent events. Each uses 100 input and 20 output tokens, unless it is `costing` more.
fn stream(model: &Value, mut blocks: Vec<Value>) -> String {
    let usage = blocks.pop_if(|block| block["type"] == "usage");
    let output_tokens = usage.map_or(json!(20), |usage| usage["output_tokens"].clone());
    let calls_tool = blocks.iter().any(|block| block["type"] == "tool_use");
    let message = json!({
        "id": fresh_id("msg"), "type": "message", "role": "assistant", "model": model, "content": [],
        "usage": {"input_tokens": 100, "output_tokens": 1},
    });
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, mut block) in blocks.into_iter().enumerate() {
        let delta = if block["type"] == "text" {
            json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], json!(""))})
        } else {
            block["id"] = json!(fresh_id("toolu"));
            let input = std::mem::replace(&mut block["input"], json!({}));
            json!({"type": "input_json_delta", "partial_json": input.to_string()})
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let stop_reason = if calls_tool { "tool_use" } else { "end_turn" };
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": output_tokens}}));
    events.push(json!({"type": "message_stop"}));
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
        .collect()
}

pub(super) fn fresh_id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}_{:06}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// The text in a message, a content block or a list of either, tool results included.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        Value::Object(block) => block.get("text").or(block.get("content")).map(text_of).unwrap_or_default(),
        _ => String::new(),
    }
}
