//! Makes text from commands, models and issues safe to show.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::process::Command;

/// `text` with its control characters spelled out, apart from line feeds and tabs.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (character.is_control() && !matches!(character, '\n' | '\t')) {
            safe.extend(character.escape_unicode());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// `text` on one printable line of at most `width` columns.
pub fn one_line(text: &str, width: usize) -> String {
    let line = printable(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    console::truncate_str(&line, width, "…").into_owned()
}

/// A child process's text without colours, keys or control characters.
pub fn sanitized(text: &str) -> Cow<'_, str> {
    // Most output has no colours or control characters, and needs no copy.
    if is_plain_ascii(text) {
        return orchd_daemon::redact(text);
    }
    Cow::Owned(printable(&orchd_daemon::redact(&console::strip_ansi_codes(text))))
}

fn is_plain_ascii(text: &str) -> bool {
    // Without an early exit, the compiler checks many bytes at once.
    text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~' | b'\n' | b'\t'))
}

/// At most the last `bytes` of `text`, from the start of a line or word so that no key is halved.
pub fn tail(text: &str, bytes: usize) -> &str {
    if text.len() <= bytes {
        return text;
    }
    let rest = &text[text.ceil_char_boundary(text.len() - bytes)..];
    match rest.split_once('\n').or_else(|| rest.split_once(' ')) {
        Some((_, whole)) => whole,
        None => rest,
    }
}

/// `word` as a person would type it in a shell. Of `--flag=value`, only the value is quoted.
pub fn quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy().replace('\0', "");
    let quote = |text| shlex::try_quote(text).unwrap_or_default();
    if let Some((flag, value)) = word.split_once('=')
        && flag.starts_with("--")
        && flag.chars().all(|character| character.is_ascii_alphabetic() || character == '-')
    {
        return format!("{flag}={}", quote(value));
    }
    quote(&word).into_owned()
}

pub fn command_line(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(quoted).collect::<Vec<_>>().join(" ")
}
