//! Who may read the dashboard, and who may act through it.
//!
//! A token is the first part of every path: one token reads, and another also acts. A cookie would not
//! do: browsers send it to every port of a host.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const HEADERS: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

/// How long a browser may take to start.
const TICKET_LIFE: Duration = Duration::from_secs(120);

/// What an address allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Right {
    Read,
    Act,
}

pub struct Access {
    port: u16,
    reading_token: String,
    acting_token: String,
    ticket: Mutex<Option<Ticket>>,
}

/// Stands in for a token on the browser's command line, which other users can read.
struct Ticket {
    secret: String,
    right: Right,
    expires: Instant,
}

impl Access {
    pub fn new(port: u16) -> anyhow::Result<Self> {
        Ok(Self { port, reading_token: secret()?, acting_token: secret()?, ticket: Mutex::default() })
    }

    fn token(&self, right: Right) -> &str {
        match right {
            Right::Read => &self.reading_token,
            Right::Act => &self.acting_token,
        }
    }

    pub fn address(&self, right: Right) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token(right))
    }

    /// An address that leads to that of `right`, once and only for a short time.
    pub fn single_use_address(&self, right: Right) -> anyhow::Result<String> {
        let ticket = Ticket { secret: secret()?, right, expires: Instant::now() + TICKET_LIFE };
        let address = format!("http://127.0.0.1:{}/{}", self.port, ticket.secret);
        *self.ticket.lock().unwrap_or_else(PoisonError::into_inner) = Some(ticket);
        Ok(address)
    }

    fn spend_ticket(&self, guess: &str) -> Option<Right> {
        let mut ticket = self.ticket.lock().unwrap_or_else(PoisonError::into_inner);
        let spent = ticket.take_if(|ticket| is_same(guess, &ticket.secret))?;
        (Instant::now() < spent.expires).then_some(spent.right)
    }

    fn right_of(&self, guess: &str) -> Option<Right> {
        [Right::Read, Right::Act].into_iter().find(|&right| is_same(guess, self.token(right)))
    }

    /// Serves each right's routes under its token, to requests that name a loopback host.
    pub fn protect(self: &Arc<Self>, routes: impl Fn(Right) -> Router) -> Router {
        Router::new()
            .nest_service(&format!("/{}/", self.reading_token), routes(Right::Read))
            .nest_service(&format!("/{}/", self.acting_token), routes(Right::Act))
            .layer(middleware::from_fn_with_state(self.clone(), admit))
    }
}

async fn admit(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let host = header_of(&request, "host").unwrap_or_default();
    // Any port will do, so that an SSH tunnel works. It is the name that DNS rebinding cannot fake.
    let name = host.rsplit_once(':').map_or(host, |(name, _)| name);
    let path = request.uri().path().strip_prefix('/').unwrap_or_default();
    let first = path.split('/').next().unwrap_or_default();

    let mut response = if !matches!(name, "127.0.0.1" | "localhost") {
        (StatusCode::FORBIDDEN, "The dashboard answers only as 127.0.0.1 or localhost.").into_response()
    } else if let Some(right) = access.right_of(path).or_else(|| access.spend_ticket(path)) {
        Redirect::to(&format!("/{}/", access.token(right))).into_response()
    } else {
        match access.right_of(first) {
            None => {
                (StatusCode::FORBIDDEN, "Open the whole address that `orchd ui` printed.").into_response()
            }
            Some(Right::Act) if request.method() != Method::GET && !is_from_own_page(&request) => {
                (StatusCode::FORBIDDEN, "Only the dashboard's own page may post to this address.")
                    .into_response()
            }
            Some(Right::Read | Right::Act) => next.run(request).await,
        }
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn header_of<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

/// No page can set these headers, so another origin cannot act even if it has learned the token.
fn is_from_own_page(request: &Request) -> bool {
    let origin = header_of(request, "origin").and_then(|origin| origin.strip_prefix("http://"));
    origin.is_some_and(|origin| header_of(request, "host") == Some(origin))
        && header_of(request, "sec-fetch-site").is_none_or(|site| site == "same-origin")
}

fn secret() -> anyhow::Result<String> {
    let random = || getrandom::u64().map_err(|error| anyhow::anyhow!("cannot make a token: {error}"));
    Ok(format!("{:016x}{:016x}", random()?, random()?))
}

/// Takes as long for a near guess as for a far one.
fn is_same(guess: &str, secret: &str) -> bool {
    guess.len() == secret.len()
        && guess.bytes().zip(secret.bytes()).fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
}
