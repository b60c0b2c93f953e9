//! The header of a Markdown definition. It is meant to be YAML, but one in sixteen public agent files has
//! an unquoted colon, a pasted dialogue or `tools: *` in it, so each field is read apart from the others.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::host::agent_file;
use crate::project::text::one_line;

/// The fields that orchd reads. People write them in any letter case.
const READ_KEYS: [&str; 4] = ["name", "description", "category", "model"];
/// Other fields of public collections. When capitalised, these words and the host's are prose.
const OTHER_KEYS: &str = "license metadata version author tags type priority capabilities emoji";

#[derive(Debug, PartialEq)]
pub struct Document<'a> {
    /// Each field's text, from after its colon to the next field.
    fields: BTreeMap<&'static str, &'a str>,
    /// All of the header, if it is on the first line, where the host looks for it.
    pub header: Option<&'a str>,
    pub body: &'a str,
}

#[derive(Debug, PartialEq)]
pub enum NoHeader {
    Missing,
    Unclosed,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, NoHeader> {
        let is_fence =
            |line: &str| line.starts_with("---") && line.trim_end().bytes().all(|byte| byte == b'-');
        let (first, rest) = text.trim_start().split_once('\n').ok_or(NoHeader::Missing)?;
        if !is_fence(first) {
            return Err(NoHeader::Missing);
        }
        let mut fields = BTreeMap::new();
        let mut open: Option<(&'static str, usize)> = None;
        let mut offset = 0;
        for line in rest.split_inclusive('\n') {
            let is_new = |key: &&str| !fields.contains_key(key) && open.is_none_or(|(open, _)| open != *key);
            let starts =
                line.split_once(':').and_then(|(key, _)| Some((known(key).filter(is_new)?, key.len())));
            if starts.is_some() || is_fence(line) {
                fields.extend(open.map(|(key, start)| (key, &rest[start..offset])));
                open = starts.map(|(key, length)| (key, offset + length + 1));
            }
            offset += line.len();
            if is_fence(line) {
                let header = text.starts_with('-').then(|| &rest[..offset - line.len()]);
                return Ok(Self { fields, header, body: rest[offset..].trim_start_matches('\n').trim_end() });
            }
        }
        Err(NoHeader::Unclosed)
    }

    /// A file with no header.
    pub fn bare(text: &'a str) -> Self {
        Self { fields: BTreeMap::new(), header: None, body: text.trim() }
    }

    /// A field that holds a name or a word.
    pub fn word(&self, key: &str) -> Option<String> {
        let written = self.fields.get(key)?;
        let value = as_yaml(written).unwrap_or_else(|| plain(written.lines().next().unwrap_or_default()));
        Some(one_line(&value)).filter(|word| !word.is_empty())
    }

    /// Each field that is not empty, as YAML reads it, or else as its text.
    pub fn values(&self) -> serde_json::Map<String, Value> {
        self.values_where(|_| true)
    }

    pub fn values_where(&self, is_wanted: impl Fn(&str) -> bool) -> serde_json::Map<String, Value> {
        let mut values = serde_json::Map::new();
        for (&key, written) in self.fields.iter().filter(|(key, _)| is_wanted(key)) {
            let parsed = serde_saphyr::from_str::<BTreeMap<String, Value>>(&format!("field: {written}"));
            let value = parsed.ok().and_then(|mut fields| fields.remove("field"));
            match value.or_else(|| self.word(key).map(Value::String)) {
                Some(Value::Null) | None => {}
                Some(value) => _ = values.insert(key.to_owned(), value),
            }
        }
        values
    }

    pub fn description(&self) -> Option<String> {
        let written = self.fields.get("description")?;
        Some(as_yaml(written).unwrap_or_else(|| plain(written))).filter(|text| !text.is_empty())
    }

    /// What stands in for a missing description: the body's first line of prose, else its title.
    pub fn opening(&self) -> String {
        let mut lines = self.body.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
        let line = lines.clone().find(|line| !line.starts_with(['#', '<', '`'])).or(lines.next());
        line.unwrap_or_default().trim_start_matches(['#', ' ']).chars().take(300).collect()
    }
}

fn known(key: &str) -> Option<&'static str> {
    let key = key.trim_end().trim_matches(['"', '\'']);
    let read = READ_KEYS.into_iter().find(|known| known.eq_ignore_ascii_case(key));
    read.or_else(|| {
        agent_file::OTHER_KEYS.split(' ').chain(OTHER_KEYS.split(' ')).find(|known| *known == key)
    })
}

/// A field's value where YAML's reading is needed and loses none of it.
fn as_yaml(written: &str) -> Option<String> {
    let trimmed = written.trim();
    let is_list = trimmed.starts_with("- ");
    if !is_list && !trimmed.contains('\n') && !trimmed.starts_with(['"', '\'', '[', '|', '>', '#']) {
        return None;
    }
    let mut fields: BTreeMap<String, Value> = serde_saphyr::from_str(&format!("field: {written}")).ok()?;
    let value = fields.remove("field")?;
    let is_prose = |key: &String| {
        matches!(key.as_str(), "user" | "assistant")
            || key.contains(' ')
            || !key.starts_with(char::is_lowercase)
    };
    if fields.keys().any(is_prose) {
        return None;
    }
    match value {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Array(items) => Some(items.iter().map(Value::as_str).collect::<Option<Vec<_>>>()?.join(", ")),
        _ => None,
    }
}

/// A field's value as its author would read it.
fn plain(written: &str) -> String {
    let mut lines: Vec<&str> = written.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    if lines
        .first()
        .is_some_and(|first| first.trim_end_matches(['-', '+']).trim_start_matches(['|', '>']).is_empty())
    {
        lines.remove(0);
    }
    let text = match lines.as_slice() {
        // `#12` is more likely an issue than a comment.
        [line] => line.split(" # ").next().unwrap_or(line).trim_end().to_owned(),
        _ => lines.join(" "),
    };
    let unquoted = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    match unquoted.unwrap_or(&text) {
        "null" | "~" => String::new(),
        value => value.to_owned(),
    }
}

#[cfg(test)]
#[path = "frontmatter_tests.rs"]
mod tests;
