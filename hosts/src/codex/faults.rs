//! What a failed turn means. Codex gives only a sentence, and no code.

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp, Zoned};

use crate::headless::EndStatus;

const LIMIT_PHRASES: [&str; 5] =
    ["usage limit", "quota exceeded", "out of credits", "spend cap", "upgrade to plus"];
const SIGN_IN_PHRASES: [&str; 3] = ["missing environment variable", "access token", "sign in again"];
const TRANSIENT_PHRASES: [&str; 7] = [
    "connection failed",
    "stream disconnected",
    "error while reading the server response",
    "timed out",
    "high demand",
    "at capacity",
    "rate limit",
];

/// `now` is in the time zone that Codex has written its message in.
pub fn status_of(said: &str, now: &Zoned) -> EndStatus {
    let lowered = said.to_lowercase();
    let says_any = |phrases: &[&str]| phrases.iter().any(|phrase| lowered.contains(phrase));
    let http_status = http_status(said);
    if http_status == Some(402) || says_any(&LIMIT_PHRASES) {
        return EndStatus::UsageLimit {
            message: format!(
                "a usage limit of Codex was reached: {said}\nWait for it to reset, or raise it."
            ),
            resets_at: reset_time(said, now),
        };
    }
    if http_status == Some(401) || says_any(&SIGN_IN_PHRASES) {
        return EndStatus::SignedOut(format!("{said}\nSign in with `codex login`, or set a valid API key."));
    }
    if matches!(http_status, Some(408 | 429 | 500..)) || says_any(&TRANSIENT_PHRASES) {
        return EndStatus::TransientFault(said.to_owned());
    }
    EndStatus::Failed(format!("codex failed: {said}"))
}

/// As in `unexpected status 502 Bad Gateway` and `last status: 429 Too Many Requests`.
fn http_status(said: &str) -> Option<u16> {
    let (_, rest) = said.split_once("unexpected status ").or_else(|| said.split_once("last status: "))?;
    rest.get(..3)?.parse().ok()
}

/// Reads `try again at May 18th, 2033 3:33 AM.`, or `try again at 4:25 AM.` for today.
fn reset_time(said: &str, now: &Zoned) -> Option<Timestamp> {
    let written = said.rsplit_once("again at ")?.1.trim().trim_end_matches('.');
    let local = match written.split_once(", ") {
        Some((day, rest)) => {
            let day = day.trim_end_matches(char::is_alphabetic);
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{day} {rest}")).ok()?
        }
        None => now.date().to_datetime(Time::strptime("%I:%M %p", written).ok()?),
    };
    // The seconds are cut off, so the limit may last to the end of that minute.
    let minute = local.to_zoned(now.time_zone().clone()).ok()?.timestamp();
    minute.checked_add(SignedDuration::from_mins(1)).ok()
}
