//! Takes keys in well-known formats out of text, which may be serialised JSON.

mod formats;
mod lookalikes;

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use self::formats::{FORMATS, Format};

pub const MARK: &str = "[redacted]";
const LONGEST_LABEL: usize = 64;

static COMPILED: [OnceLock<Regex>; FORMATS.len()] = [const { OnceLock::new() }; FORMATS.len()];

/// A terminal's control sequence, also as JSON spells it.
static COLOUR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\x1b|\\+u001[bB])(?:\[[0-9;:?]*[A-Za-z]|\(B)").expect("a built-in pattern is valid")
});

/// Replaces each key with `[redacted]`.
pub fn redact(text: &str) -> Cow<'_, str> {
    let redacted = redact_formats(text);
    if !redacted.contains('\x1b') && !redacted.contains("u001") {
        return redacted;
    }
    // Colours may stand inside a key or its label, as `grep` leaves them. Such a text loses its colours.
    let plain = COLOUR.replace_all(&redacted, "").into_owned();
    let plain_redacted = redact_formats(&plain);
    if plain_redacted == plain { redacted } else { Cow::Owned(plain_redacted.into_owned()) }
}

fn redact_formats(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for (format, compiled) in FORMATS.iter().zip(&COMPILED) {
        if !format.hints.iter().any(|hint| text.contains(hint)) {
            continue;
        }
        let regex = compiled.get_or_init(|| {
            let Format { lead, secret, trail, .. } = format;
            Regex::new(&format!("({lead})({secret})({trail})")).expect("a built-in pattern is valid")
        });
        if let Some(changed) = mask(format, regex, &text) {
            text = Cow::Owned(changed);
        }
    }
    text
}

/// `None` if the text holds no secret of this format.
fn mask(format: &Format, regex: &Regex, text: &str) -> Option<String> {
    let mut masked = String::new();
    let (mut searched, mut copied) = (0, 0);
    while let Some(found) = regex.captures_at(text, searched) {
        let (secret, end) = (found.get(2)?, found.get_match().end());
        searched = end;
        if (format.is_lookalike)(secret.as_str(), &text[end..]) {
            // It may be the label of a real one. Reading long ones again could take quadratic time.
            if secret.len() <= LONGEST_LABEL {
                searched = secret.start().max(text.ceil_char_boundary(found.get_match().start() + 1));
            }
            continue;
        }
        // In `\npm_…` the first letter belongs to an escape.
        let backslashes = text[..secret.start()].bytes().rev().take_while(|&byte| byte == b'\\').count();
        let is_escape = backslashes % 2 == 1 && secret.as_str().starts_with(['n', 'r', 't', 'b', 'f', '/']);
        masked += &text[copied..secret.start() + usize::from(is_escape)];
        masked += MARK;
        copied = secret.end();
    }
    if masked.is_empty() {
        return None;
    }
    Some(masked + &text[copied..])
}

#[cfg(test)]
mod tests;
