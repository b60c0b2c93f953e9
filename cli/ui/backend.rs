//! What every route has at hand, and how it fails.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use orchd_client::{Connection, Error};
use orchd_proto::home::Home;
use orchd_proto::rpc::{CONFLICT, NOT_FOUND};
use tokio::sync::watch;

use super::Subject;
use super::access::Right;
use super::link::Link;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Backend {
    pub home: Home,
    pub link: watch::Receiver<Link>,
    pub subject: Subject,
    /// That of the address under which it is served.
    pub right: Right,
}

impl Backend {
    /// It never starts a daemon, which would undo `orchd stop`.
    pub fn daemon(&self) -> Result<Connection, Refusal> {
        // Requests that waited would use up the few connections that a browser allows.
        if *self.link.borrow() == Link::Hung {
            return Err(Error::Hung.into());
        }
        let mut daemon = Connection::existing(&self.home)?.ok_or(Error::Closed)?;
        daemon.set_timeout(Some(PATIENCE));
        Ok(daemon)
    }
}

/// A status, and a text for people.
pub struct Refusal(pub StatusCode, pub String);

pub type Reply<T> = Result<Json<T>, Refusal>;

/// Does work that blocks, off the server's one thread.
pub async fn reply<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Reply<T> {
    tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)?.map(Json)
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Rpc { code: NOT_FOUND, message } => Self(StatusCode::NOT_FOUND, message),
            Error::Rpc { code: CONFLICT, message } => Self(StatusCode::CONFLICT, message),
            Error::Rpc { message, .. } => Self(StatusCode::BAD_REQUEST, message),
            _ => Self(StatusCode::SERVICE_UNAVAILABLE, "The daemon did not answer.".to_owned()),
        }
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}
