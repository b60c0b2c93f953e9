//! What each key accepts.

use std::env;

use orchd_proto::settings::Settings;
use serde::Deserialize;
use serde_json::Value;

use super::keys;
use crate::policy::paths::AllowedPaths;
use crate::policy::spawn::SpawnRules;
use crate::project::text::one_line;

pub const BYPASS: &str = "bypassPermissions";
const PERMISSION_MODES: [&str; 7] = ["acceptEdits", "auto", BYPASS, "default", "dontAsk", "manual", "plan"];

/// Puts a value in its usual spelling, and checks its type and range.
pub fn read(key: &[String], mut value: Value, is_users: bool) -> Result<Value, String> {
    let names: Vec<&str> = key.iter().map(String::as_str).collect();
    match (names.as_slice(), &mut value) {
        (
            ["briefs", "mode" | "channel"]
            | ["briefs", "modes", _]
            | ["guard", "mode" | "when"]
            | ["runs", "host" | "fallback_host"],
            Value::String(word),
        ) => *word = word.trim().to_lowercase().replace(['-', ' '], "_"),
        (["runs", "permission_mode"], Value::String(word)) => *word = permission_mode(word)?.to_owned(),
        (["runs", "state_dir"], path) if is_users => expand_home(path),
        (["agents", "folders"], Value::Array(paths)) if is_users => paths.iter_mut().for_each(expand_home),
        (_, Value::Null) => return Err("must be a finite number".into()),
        _ => {}
    }

    let mut tree = keys::DEFAULTS.clone();
    keys::set(&mut tree, key, value.clone());
    Settings::deserialize(&tree).map_err(|error| in_plain_words(&error.to_string()))?;

    let number = value.as_f64().unwrap_or_default();
    match names.as_slice() {
        ["orchestration", "version"] if number != 1.0 => Err("this orchd reads only version 1".into()),
        ["compliance", "target"] if !(0.0..=100.0).contains(&number) => Err("must be from 0 to 100".into()),
        ["loop", _] | ["runs", "jobs" | "timeout_seconds"] if number < 1.0 => {
            Err("must be at least 1".into())
        }
        _ => Ok(value),
    }
}

pub fn check_pattern(dotted: &str, pattern: &str) -> Result<(), String> {
    let alone = [pattern.to_owned()];
    let bad = match dotted {
        "orchestration.spawn_patterns" | "orchestration.no_spawn_patterns" => {
            SpawnRules::new(&alone, &[]).err()
        }
        "guard.allowed_paths" => AllowedPaths::new(&alone).err(),
        _ => None,
    };
    bad.map_or(Ok(()), |bad| Err(one_line(&bad.to_string())))
}

fn permission_mode(word: &str) -> Result<&'static str, String> {
    let letters = word.replace(['-', '_', ' '], "");
    let known = PERMISSION_MODES.into_iter().find(|mode| mode.eq_ignore_ascii_case(&letters));
    known.ok_or_else(|| format!("unknown value `{word}`, expected one of {}", PERMISSION_MODES.join(", ")))
}

fn expand_home(path: &mut Value) {
    if let (Some(rest), Some(home)) =
        (path.as_str().and_then(|path| path.strip_prefix("~/")), env::home_dir())
    {
        *path = home.join(rest).to_string_lossy().into();
    }
}

/// serde names Rust's types, which mean little in a TOML file.
fn in_plain_words(message: &str) -> String {
    let message = message.replacen("unknown variant", "unknown value", 1);
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message };
    let expected = match expected {
        "u32" | "u64" | "usize" => "a whole number, not negative",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list, as in [\"a\", \"b\"]",
        "string or map" => "a word in quotes",
        other => other,
    };
    format!("{found}, expected {expected}")
}
