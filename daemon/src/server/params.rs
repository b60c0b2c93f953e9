//! Reading a request's params.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use jsonrpsee::types::Params;
use orchd_proto::rpc::{HookEvent, Method};
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::log;
use crate::error::{Error, Result};
use crate::policy::text::gist;

/// The verbs of the methods that change nothing. A method with a new verb is strict until it is listed.
const READING_VERBS: [&str; 14] = [
    "build", "check", "decide", "detect", "discover", "find", "format", "get", "judge", "list", "metrics",
    "search", "status", "summary",
];

pub fn parse<P: DeserializeOwned>(params: &Params) -> Result<P> {
    match params.as_str() {
        None | Some("[]") => serde_json::from_str("{}"),
        Some(text) if params.is_object() => serde_json::from_str(text),
        Some(_) => return Err(Error::Invalid("invalid params: give them by name, in an object".into())),
    }
    .map_err(|error| Error::Invalid(format!("invalid params: {}", log::safe(&error))))
}

/// A param that is ignored, such as `"approved": false`, could make a change the opposite of what was meant.
/// An event is exempt, since a newer hook must never lose one. `known` keeps the method's names between calls.
pub fn refuse_unknown<P: JsonSchema>(
    method: &str,
    params: &Params,
    known: &OnceLock<Vec<String>>,
) -> Result<()> {
    let verb = method.rsplit('.').next().unwrap_or_default();
    if method == HookEvent::NAME || READING_VERBS.contains(&verb) {
        return Ok(());
    }
    // serde's `deny_unknown_fields` does not work with flattened members, which the schema lists.
    let known = known.get_or_init(|| {
        let schema = schemars::schema_for!(P);
        let members = schema.get("properties").and_then(Value::as_object);
        members.into_iter().flat_map(|members| members.keys().cloned()).collect()
    });
    let given: BTreeMap<String, IgnoredAny> = parse(params)?;
    let Some(unknown) = given.keys().find(|name| !known.contains(name)) else { return Ok(()) };
    let takes = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
    Err(Error::Invalid(format!(
        "invalid params: {method} has no param `{}`; it takes {takes}",
        gist(unknown, 60)
    )))
}
