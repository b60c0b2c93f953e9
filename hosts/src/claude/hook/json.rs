//! Lenient access to the host's JSON.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// Every escape is matched, so that the second half of `\\` is never taken for the start of one.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pair = r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}";
    Regex::new(&format!(r"{pair}|(?<lone>\\u[dD][89a-fA-F][[:xdigit:]]{{2}})|\\.")).expect("a valid pattern")
});

/// The host cuts strings by UTF-16 units, which can leave half of an emoji. That becomes U+FFFD.
pub fn parse(json: &str) -> serde_json::Result<Value> {
    serde_json::from_str(json).or_else(|_| {
        let mend = |escape: &Captures| escape.name("lone").map_or(&escape[0], |_| r"\ufffd").to_owned();
        serde_json::from_str(&ESCAPE.replace_all(json, mend))
    })
}

/// A string that is not empty.
pub fn string(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub fn text(value: &Value) -> String {
    string(value).unwrap_or_default()
}

pub fn flag(value: &Value) -> bool {
    value.as_bool().unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn any_utf16_string_is_read(
            units in prop::collection::vec(prop::sample::select(&[0xd83d_u16, 0xde00, 0x5c, 0x75, 0x64][..]), 0..10),
        ) {
            let escape = |unit: &u16| match *unit {
                0x5c => r"\\".to_owned(),
                0..0x80 => char::from(*unit as u8).to_string(),
                _ => format!(r"\u{unit:04x}"),
            };
            let json = format!("\"{}\"", units.iter().map(escape).collect::<String>());
            prop_assert_eq!(super::parse(&json).unwrap(), String::from_utf16_lossy(&units));
        }
    }
}
