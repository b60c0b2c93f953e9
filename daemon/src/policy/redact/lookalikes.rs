//! Tells a secret from the placeholders, code and prose that stand in the same places.
//!
//! Each function gets the would-be secret and the text after it.

/// What examples put in a secret's place.
const STAND_INS: [&str; 6] = ["your", "example", "placeholder", "redacted", "xxx", "..."];
const SECRET_NAMES: [&str; 5] = ["PASS", "PWD", "SECRET", "TOKEN", "KEY"];
const CONSTANTS: [&str; 10] = ["none", "null", "nil", "true", "false", "undefined", "yes", "no", "on", "off"];

pub fn never(_: &str, _: &str) -> bool {
    false
}

/// A name such as `sk-admin-dashboard-redesign-notes`.
pub fn of_key(secret: &str, _: &str) -> bool {
    secret.split(['-', '_']).all(|part| part.len() < 16 && part.bytes().all(|byte| byte.is_ascii_lowercase()))
}

pub fn of_url_password(secret: &str, after: &str) -> bool {
    // In `docker://alpine:3@sha256:…` a tag and a digest stand where a password and a host would.
    let is_image_tag = !secret.contains('@') && ["sha256:", "sha512:"].iter().any(|it| after.starts_with(it));
    // In `http://localhost:3000&email=a@example.com` the address ends with its port.
    let after_digits = secret.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = (2..=5).contains(&(secret.len() - after_digits.len()))
        && after_digits.starts_with(['&', '#', ';', '|', ')', '>', '<', '\'', '`']);
    is_image_tag || is_port || is_placeholder(secret)
}

pub fn of_credentials(secret: &str, after: &str) -> bool {
    let is_words = of_key(&secret.to_ascii_lowercase(), after) && !has_inner_capital(secret);
    is_words || is_placeholder(secret)
}

pub fn of_password(secret: &str, _: &str) -> bool {
    let is_digit = matches!(secret.as_bytes(), [b'0'..=b'9']);
    let is_constant = CONSTANTS.contains(&secret.to_ascii_lowercase().as_str());
    is_digit || is_constant || is_placeholder(secret) || is_code(secret) || is_absolute_path(secret)
}

pub fn of_token(secret: &str, after: &str) -> bool {
    // In `user-name-2026` the digits stand apart, and are no sign of chance.
    let is_mixed = |part: &str| {
        let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
        part.len() >= 7 && !letters.is_empty() && part.contains(|c: char| c.is_ascii_digit())
    };
    let looks_random = secret.split(['-', '_', '.', '/']).any(is_mixed);
    !looks_random || is_placeholder(secret) || after.starts_with(['(', '[', '<'])
}

/// `/run/secrets/key`, and not Base64 that happens to start with a slash.
fn is_absolute_path(secret: &str) -> bool {
    let Some(path) = secret.strip_prefix('/') else { return false };
    let is_name = |part: &str| {
        (1..=32).contains(&part.len())
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
            && !part.bytes().skip(1).any(|byte| byte.is_ascii_uppercase())
    };
    path.contains('/') && path.split('/').all(is_name)
}

/// Base64 has them, and words do not.
fn has_inner_capital(secret: &str) -> bool {
    secret.bytes().skip(1).filter(u8::is_ascii_uppercase).count() > 1
}

fn is_placeholder(secret: &str) -> bool {
    let lowercase = secret.to_lowercase();
    let is_name = secret.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_' || byte == b'-')
        && SECRET_NAMES.iter().any(|name| secret.contains(name));
    is_name
        || is_format_field(secret)
        || secret.starts_with(['$', '<', '{', '[', '(', '…'])
        || secret.starts_with("#{")
        || secret.chars().all(|character| matches!(character, '*' | '•' | '?' | '.'))
        || STAND_INS.iter().any(|word| lowercase.starts_with(word))
}

/// `%s`, `%1$s`, `%(name)s` or `%NAME%`, and not a percent escape such as `%40`.
fn is_format_field(secret: &str) -> bool {
    let Some(field) = secret.strip_prefix('%') else { return false };
    let kind = field.split_once('$').map_or(field, |(_, kind)| kind);
    kind.starts_with(['s', 'v', 'q', '(', '{']) || kind == "d" || field.ends_with('%')
}

/// `os.environ[`, `getenv(` or `settings.password`.
fn is_code(secret: &str) -> bool {
    let rest = secret.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '.');
    rest.starts_with(['(', '[']) || (rest.is_empty() && secret.contains('.'))
}
