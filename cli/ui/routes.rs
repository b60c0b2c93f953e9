//! What the page can ask for: its own files, read-only RPC methods, a run's files, actions, and word of
//! each change.

use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::stream;
use include_dir::{Dir, include_dir};
use orchd_proto::home::Home;
use orchd_proto::rpc::{self, Method, RunStatus};
use orchd_runner::RunFolder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::Right;
use super::backend::{Backend, Refusal, Reply, reply};
use super::{Subject, actions, attempts, diff};
use crate::overview::snapshot::off_notice;

static ASSETS: Dir = include_dir!("$CARGO_MANIFEST_DIR/cli/ui/assets");

/// The methods that the page uses. None of them changes anything.
const READ_ONLY: [&str; 16] = [
    rpc::ActivityGet::NAME,
    rpc::ComplianceGet::NAME,
    rpc::DecisionList::NAME,
    rpc::ExecutionGet::NAME,
    rpc::ExecutionList::NAME,
    rpc::HandoffList::NAME,
    rpc::InboxList::NAME,
    rpc::ProjectList::NAME,
    rpc::QueueList::NAME,
    rpc::RunGet::NAME,
    rpc::RunList::NAME,
    rpc::RunSearch::NAME,
    rpc::RunSummaryGet::NAME,
    rpc::SessionGet::NAME,
    rpc::SessionList::NAME,
    rpc::UsageGet::NAME,
];

const ONLY_READS: &str = "This address only reads. The browser that `orchd ui` opens may act, \
    and so may the address from `orchd ui --allow-actions`.";

/// Bars grow and `orchd off` takes effect with no change to say so, so silence is broken this often.
const HEARTBEAT: Duration = Duration::from_secs(5);

pub fn router(backend: Backend) -> Router {
    let actions = match backend.right {
        Right::Read => Router::new().route("/{verb}", post(async || (StatusCode::FORBIDDEN, ONLY_READS))),
        Right::Act => Router::new()
            .route("/approve", post(actions::approve))
            .route("/reject", post(actions::reject))
            .route("/resume", post(actions::resume))
            .route("/cancel", post(actions::cancel)),
    };
    Router::new()
        .route("/rpc/{method}", post(call))
        .route("/run/log", post(attempts::log))
        .route("/run/input", post(attempts::input))
        .route("/run/diff", post(diff::of_run))
        .nest("/act", actions)
        .route("/events", get(events))
        .fallback(get(asset))
        .with_state(backend)
}

async fn asset(uri: Uri) -> Response {
    let path =
        Some(uri.path().trim_start_matches('/')).filter(|path| !path.is_empty()).unwrap_or("index.html");
    let Some(file) = ASSETS.get_file(path) else {
        return (StatusCode::NOT_FOUND, "There is no such page.").into_response();
    };
    let media_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    ([(header::CONTENT_TYPE, media_type)], file.contents()).into_response()
}

async fn call(
    State(backend): State<Backend>,
    Path(method): Path<String>,
    Json(params): Json<Value>,
) -> Reply<Value> {
    if !READ_ONLY.contains(&method.as_str()) {
        return Err(Refusal(
            StatusCode::FORBIDDEN,
            "The dashboard does not pass this on. Use `orchd call`.".into(),
        ));
    }
    reply(move || {
        let result = backend.daemon()?.call_raw(&method, params)?;
        note_shown_stops(&backend.home, &result);
        Ok(result)
    })
    .await
}

/// The first resume after an answer only says where the run has stopped since. One that is copied from a
/// page which says so must go on.
fn note_shown_stops(home: &Home, result: &Value) {
    #[derive(Deserialize)]
    struct Shown {
        run_id: String,
        status: RunStatus,
    }
    let listed = result["runs"].as_array().into_iter().flatten();
    for run in listed.chain([result]).filter_map(|run| Shown::deserialize(run).ok()) {
        if matches!(run.status, RunStatus::Failed | RunStatus::Blocked) {
            RunFolder::of(home, &run.run_id).mark_outcome_seen();
        }
    }
}

async fn events(State(mut backend): State<Backend>) -> impl IntoResponse {
    backend.link.mark_changed();
    Sse::new(stream::unfold(backend, |mut backend| async move {
        if let Ok(changed) = tokio::time::timeout(HEARTBEAT, backend.link.changed()).await {
            changed.ok()?;
        }
        let link = *backend.link.borrow_and_update();
        let notice = match &backend.subject {
            Subject::User => off_notice(&backend.home),
            Subject::Sample { notice } => Some(notice.clone()),
        };
        let state = json!({"link": link, "notice": notice, "can_act": backend.right == Right::Act});
        Some((Event::default().json_data(state), backend))
    }))
}
