//! The structured output in a report.

pub mod numbers;

use std::ops::Range;

use orchd_proto::rpc::MAX_OUTPUT_BYTES;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::text::gist;

/// The JSON in a report: all of it, else its last block or object. If that one is broken, there is none.
pub fn output_in(report: &str) -> Option<Value> {
    serde_json::from_str(output_text_in(report)?).ok()
}

/// The same as it is written there. A report over the limit may be cut, and so has none.
pub fn output_text_in(report: &str) -> Option<&str> {
    if report.len() > MAX_OUTPUT_BYTES {
        return None;
    }
    if let Some(whole) = as_json(report) {
        return Some(whole);
    }
    match last_candidate(report)? {
        Candidate::Whole(json) => Some(json),
        Candidate::Broken => None,
    }
}

/// Text that is meant as JSON.
#[derive(Clone, Copy)]
enum Candidate<'a> {
    Whole(&'a str),
    Broken,
}

struct FencedBlock<'a> {
    language: &'a str,
    body: &'a str,
    /// Where it stands, with its fences.
    place: Range<usize>,
}

fn as_json(text: &str) -> Option<&str> {
    serde_json::from_str::<IgnoredAny>(text.trim()).ok()?;
    Some(text.trim())
}

fn last_candidate(report: &str) -> Option<Candidate<'_>> {
    let (mut searched, mut found) = (0, None);
    for block in fenced_blocks(report) {
        found = last_object(&report[searched..block.place.start], found);
        searched = block.place.end;
        let first_value = block.body.trim_start_matches(|c: char| c == '[' || c.is_whitespace());
        if let Some(json) = as_json(block.body) {
            found = Some(Candidate::Whole(json));
        } else if block.language.to_ascii_lowercase().starts_with("json") || opens_an_object(first_value) {
            found = Some(Candidate::Broken);
        } else if block.language.is_empty() {
            found = last_object(block.body, found);
        }
    }
    last_object(&report[searched..], found)
}

/// A fence is a line of its own, so backticks in a JSON string end no block.
fn fenced_blocks(report: &str) -> Vec<FencedBlock<'_>> {
    let mut blocks = Vec::new();
    let mut open: Option<(&str, &str, Range<usize>)> = None;
    let mut end = 0;
    for line in report.split_inclusive('\n') {
        let start = end;
        end += line.len();
        let Some((marks, words)) = fence_in(line) else { continue };
        match open.take() {
            None => open = Some((marks, words, start..end)),
            Some((opening, language, first_line)) if marks.starts_with(opening) && words.is_empty() => {
                let body = &report[first_line.end..start];
                blocks.push(FencedBlock { language, body, place: first_line.start..end });
            }
            Some(still_open) => open = Some(still_open),
        }
    }
    if let Some((_, language, first_line)) = open {
        blocks.push(FencedBlock { language, body: &report[first_line.end..], place: first_line.start..end });
    }
    blocks
}

/// The marks of a fence, and the words after them.
fn fence_in(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let mark = if line.starts_with('~') { '~' } else { '`' };
    let (marks, words) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    if marks.len() < 3 || words.contains([mark, '{']) {
        return None;
    }
    Some((marks, words.trim()))
}

/// Whether a key follows the opening brace, as it does not in `{name}`.
fn opens_an_object(text: &str) -> bool {
    let Some(inside) = text.strip_prefix('{') else { return false };
    let inside = inside.trim_start();
    let after_name = inside.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    inside.starts_with(['"', '\'']) || after_name.starts_with(": ")
}

/// The last object that is no part of a larger one, be that whole or broken. Otherwise what was `found` before.
fn last_object<'a>(report: &'a str, mut found: Option<Candidate<'a>>) -> Option<Candidate<'a>> {
    let mut searched = 0;
    let mut follows_a_fault = false;
    while let Some(distance) = report[searched..].find('{') {
        let start = searched + distance;
        let rest = &report[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        let Some(value) = values.next() else { break };
        match value {
            Ok(_) => {
                searched = start + values.byte_offset();
                let (before, object, after) =
                    (&report[..start], &report[start..searched], &report[searched..]);
                let is_part = follows_punctuation(before)
                    && (follows_a_fault || after.trim_start().starts_with([',', ']', '}']));
                // In a sentence, `{}` is a word and takes no output's place.
                let is_a_word = object == "{}" && !before.is_empty() && !before.ends_with('\n');
                if !is_part && (found.is_none() || !is_a_word) {
                    found = Some(Candidate::Whole(object));
                }
            }
            Err(error) => {
                if opens_an_object(rest) {
                    found = Some(Candidate::Broken);
                    follows_a_fault = true;
                }
                // Going on at the fault also keeps the search linear.
                let lines = rest.split_inclusive('\n').take(error.line().saturating_sub(1));
                let fault = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
                searched = report.ceil_char_boundary(start + fault.max(1));
            }
        }
    }
    found
}

/// Whether the text ends as JSON does before a member.
fn follows_punctuation(before: &str) -> bool {
    let before = before.trim_end();
    before.ends_with(['[', ',']) || before.ends_with("\":")
}

/// The output, if it meets the schema. Otherwise what is wrong with it.
pub fn checked_output(output: Option<Value>, schema: &Value) -> Result<Value, String> {
    let output = output.ok_or("the report holds no JSON output")?;
    let validator =
        jsonschema::validator_for(schema).map_err(|error| format!("the schema is invalid: {error}"))?;
    let describe = |error: jsonschema::ValidationError| match error.instance_path().to_string() {
        path if path.is_empty() => gist(&error.to_string(), 200),
        path => gist(&format!("{path}: {error}"), 200),
    };
    let faults: Vec<_> = validator.iter_errors(&output).take(5).map(describe).collect();
    if faults.is_empty() {
        Ok(output)
    } else {
        Err(format!("the output breaks its schema: {}", faults.join("; ")))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::policy::seeded;

    #[test]
    fn a_part_of_a_larger_value_is_never_taken_for_the_output() {
        let deps = r#"{"version": "0.0.1"}, "#.repeat(4000);
        let whole = format!("Building.\n{{\"version\": 1.10, \"deps\": [{deps}{{}}]}}\nDone.");
        assert!(output_text_in(&whole).unwrap().starts_with(r#"{"version": 1.10,"#));
        assert_eq!(output_text_in(&whole[..50_000]), None);
        assert_eq!(output_text_in(&whole.replace("1.10", "NaN")), None);
        assert_eq!(output_text_in(&r#"{"a":"#.repeat(200_000)), None);
    }

    #[test]
    fn an_earlier_value_never_stands_in_for_the_last() {
        let earlier = "```json\n{\"ok\": true}\n```\nOr rather:\n";
        for (last, expected) in [
            ("```json\n{\"ok\": false,}\n```", None),
            ("```json\n{\"ok\": fal", None),
            ("{\"ok\": false, \"n\": NaN}", None),
            ("{\"n\": NaN, \"inner\": {\"ok\": true}", None),
            ("{\"ok\": false}", Some(json!({"ok": false}))),
            ("```json\r\n{\"a\": \"```[1]```\"}\r\n```\r\n", Some(json!({"a": "```[1]```"}))),
            ("See {\"a\": \"```[1]```\"}", Some(json!({"a": "```[1]```"}))),
            ("no, {name} gives {}.\n```rust\nPoint { x: 1 }\n```", Some(json!({"ok": true}))),
        ] {
            assert_eq!(output_in(&format!("{earlier}{last}")), expected, "{last}");
        }
        assert_eq!(output_in("{\"ok\": true}\n{\"ok\": false, \"n\": NaN}"), None);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn the_last_output_is_found_in_any_prose(before in "[a-z {}é\n]{0,40}", route in "[a-z/{}é ]{0,12}", fenced: bool) {
            let output = json!({"route": route, "nested": {"n": 1}});
            let block = if fenced { format!("```json\n{output:#}\n```") } else { output.to_string() };
            let report = format!("Was {{\"route\": 0}}. {before}\n{block}\nThanks.");
            prop_assert_eq!(output_in(&report), Some(output));
        }
    }
}
