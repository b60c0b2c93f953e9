//! JSON whose numbers stay as they were printed.
//!
//! A `Value` would round `123456789012345678901234`, and turn `1.10` into `1.1`. So such a number is held
//! as an object with one reserved member, whose value is the number's text. Only this module reads that.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Number, Value, json};

const SPELLED: &str = "$orchd::number";

/// Null for a text that is not JSON, or is too deep to read.
pub fn parse(json: &str) -> Value {
    serde_json::from_str(&with_spelled_numbers(json)).unwrap_or_default()
}

/// Whether an ordinary `Value` would change one of its numbers.
pub fn has_spelled_number(json: &str) -> bool {
    matches!(with_spelled_numbers(json), Cow::Owned(_))
}

/// The value for a number's text.
pub fn number(text: &str) -> Value {
    match as_plain_number(text) {
        Some(number) => Value::Number(number),
        None => json!({SPELLED: text}),
    }
}

/// The text of a number that a `Value` cannot hold.
pub fn spelling(value: &Value) -> Option<&str> {
    // An output may use the reserved name itself, and must not put other JSON in a number's place that way.
    value.get(SPELLED)?.as_str().filter(|text| is_number(text))
}

/// With ordinary numbers, for a schema or a view.
pub fn rounded(value: &Value) -> Value {
    if let Some(text) = spelling(value) {
        return serde_json::from_str(text).unwrap_or_else(|_| text.into());
    }
    match value {
        Value::Array(items) => items.iter().map(rounded).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, value)| (name.clone(), rounded(value))).collect()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => value.clone(),
    }
}

/// As JSON on one line.
pub fn to_text(value: &Value) -> String {
    serde_json::to_string(&AsPrinted(value)).unwrap_or_default()
}

pub struct AsPrinted<'a>(pub &'a Value);

impl Serialize for AsPrinted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(text) = spelling(self.0) {
            let raw: &RawValue = serde_json::from_str(text).map_err(serde::ser::Error::custom)?;
            return raw.serialize(serializer);
        }
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(AsPrinted)),
            Value::Object(members) => {
                serializer.collect_map(members.iter().map(|(name, value)| (name, AsPrinted(value))))
            }
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {
                self.0.serialize(serializer)
            }
        }
    }
}

fn is_number(text: &str) -> bool {
    text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && serde_json::from_str::<&RawValue>(text).is_ok()
}

fn as_plain_number(text: &str) -> Option<Number> {
    text.parse::<Number>().ok().filter(|number| number.to_string() == text)
}

fn with_spelled_numbers(json: &str) -> Cow<'_, str> {
    let bytes = json.as_bytes();
    let (mut changed, mut copied_until) = (String::new(), 0);
    let (mut at, mut in_string) = (0, false);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'\\' => at += 1,
            b'"' => in_string = !in_string,
            b'-' | b'0'..=b'9' if !in_string => {
                while matches!(bytes.get(at), Some(b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')) {
                    at += 1;
                }
                let text = &json[start..at];
                if as_plain_number(text).is_none() && is_number(text) {
                    changed += &json[copied_until..start];
                    changed += &number(text).to_string();
                    copied_until = at;
                }
            }
            _ => {}
        }
    }
    if changed.is_empty() {
        return Cow::Borrowed(json);
    }
    Cow::Owned(changed + &json[copied_until..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::policy::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn any_number_comes_back_as_printed(
            number in "-?(0|[1-9][0-9]{0,45})(\\.[0-9]{1,25})?([eE][+-]?[0-9]{1,3})?",
            text in "[\\\\\"é1.0]{0,8}",
        ) {
            let json = format!(r#"{{"a":[{number},{}],"b":{number}}}"#, json!(text));
            prop_assert_eq!(to_text(&parse(&json)), json);
        }
    }

    #[test]
    fn the_reserved_name_smuggles_nothing() {
        let json = json!({SPELLED: "1, 2"}).to_string();
        assert_eq!(to_text(&parse(&json)), json);
    }
}
