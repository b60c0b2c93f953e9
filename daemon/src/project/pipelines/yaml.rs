//! A pipeline's YAML, and the line that each of its keys is on.

use std::fmt;

use orchd_proto::pipeline::Pipeline;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Error, MessageFormatter, Options, Spanned, UserMessageFormatter};

use crate::project::text::{invisible_hint, near_hint, one_line};

fn options() -> Options {
    // Aliases can make a small file stand for a huge one.
    serde_saphyr::options! {
        strict_booleans: true,
        budget: serde_saphyr::budget! { max_nodes: 50_000, max_total_scalar_bytes: 1 << 20 },
    }
}

/// The error has its line, where that is known.
pub fn parse(text: &str) -> Result<Pipeline, (Option<usize>, String)> {
    if text.trim().is_empty() {
        return Err((None, "is empty; a pipeline needs `name` and `steps`".into()));
    }
    serde_saphyr::from_str_with_options(text, options()).map_err(|error| {
        let line = error.location().map(|location| location.line() as usize).filter(|line| *line > 0);
        let line = line.map(|line| line.min(text.lines().count()));
        let written = line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
        (line, explain(error.without_snippet(), written))
    })
}

/// The file as plain data, whatever its shape.
pub fn parse_loosely(text: &str) -> Option<serde_json::Value> {
    serde_saphyr::from_str_with_options(text, options()).ok()
}

/// The name in a file that does not parse as a whole.
pub fn name_in(text: &str) -> Option<String> {
    serde_saphyr::from_str(text.lines().find_map(|line| line.strip_prefix("name:"))?).ok()
}

fn explain(error: &Error, line: &str) -> String {
    match error {
        Error::SerdeUnknownField { field, expected, .. } => {
            let hint = near_hint(field, expected.iter().copied());
            let hint =
                if hint.is_empty() { format!("; the keys here are {}", expected.join(", ")) } else { hint };
            format!("unknown key `{field}`{hint}")
        }
        Error::SerdeMissingField { field, .. } => format!("the key `{field}` is missing"),
        _ => {
            let value = line.split_once(": ").map_or("", |(_, value)| value.trim_start());
            let needs_quotes = value.starts_with("{{")
                || (value.contains(": ") && !value.starts_with(['"', '\'', '{', '[']));
            let hint = "; put quotes around a value that starts with `{{` or holds `: `";
            cause(error) + invisible_hint(line).or(needs_quotes.then_some(hint)).unwrap_or_default()
        }
    }
}

fn cause(error: &Error) -> String {
    match error {
        Error::Unexpected { expected: "sequence start", .. } => "expected a list, as in [a, b]".into(),
        Error::Unexpected { expected: "mapping start", .. } => "expected keys with values".into(),
        Error::InvalidScalar { ty: "u32" | "u64", .. } => "expected a whole number, not negative".into(),
        _ => one_line(&UserMessageFormatter.format_message(error)),
    }
}

#[derive(Default)]
pub struct Lines {
    top: Keys,
    inputs: Keys,
    steps: Vec<Keys>,
}

impl Lines {
    pub fn of(text: &str) -> Self {
        #[derive(Deserialize)]
        struct Steps {
            steps: Vec<Keys>,
        }
        #[derive(Deserialize)]
        struct Inputs {
            inputs: Keys,
        }
        let inputs = serde_saphyr::from_str_with_options::<Inputs>(text, options());
        let steps = serde_saphyr::from_str_with_options::<Steps>(text, options());
        Self {
            top: serde_saphyr::from_str_with_options(text, options()).unwrap_or_default(),
            inputs: inputs.map(|found| found.inputs).unwrap_or_default(),
            steps: steps.map(|found| found.steps).unwrap_or_default(),
        }
    }

    /// The line of a step's key, of a top key or of `inputs.NAME`, else of the first key beside it.
    pub fn find(&self, step: Option<usize>, key: &str) -> Option<usize> {
        let (Keys(keys), key) = match (step, key.strip_prefix("inputs.")) {
            (Some(index), _) => (self.steps.get(index)?, key),
            (None, Some(name)) if !self.inputs.0.is_empty() => (&self.inputs, name),
            (None, _) => (&self.top, key),
        };
        let found = keys.iter().find(|found| found.value == key).or(keys.first())?;
        Some(found.referenced.line() as usize).filter(|line| *line > 0)
    }
}

/// The keys of one mapping.
#[derive(Default)]
struct Keys(Vec<Spanned<String>>);

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Keys {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, IgnoredAny)) = map.next_entry()? {
            self.0.push(key);
        }
        Ok(self)
    }
}
