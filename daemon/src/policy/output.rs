//! The structured output in a report.

pub mod numbers;

use orchd_proto::rpc::MAX_OUTPUT_BYTES;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::text::gist;

/// The JSON in a report: all of it, else its last fenced block, else its last object.
pub fn output_in(report: &str) -> Option<Value> {
    serde_json::from_str(output_text_in(report)?).ok()
}

/// The same as it is written there. A report over the limit may be cut, and so has none.
pub fn output_text_in(report: &str) -> Option<&str> {
    if report.len() > MAX_OUTPUT_BYTES {
        return None;
    }
    as_json(report).or_else(|| last_fenced_json(report)).or_else(|| last_object(report))
}

fn as_json(text: &str) -> Option<&str> {
    serde_json::from_str::<IgnoredAny>(text.trim()).ok()?;
    Some(text.trim())
}

fn last_fenced_json(report: &str) -> Option<&str> {
    let blocks: Vec<_> = report.split("```").skip(1).step_by(2).collect();
    blocks
        .into_iter()
        .rev()
        .find_map(|block| as_json(block.trim_start_matches(|c: char| c.is_ascii_alphabetic())))
}

/// The last object that is no part of a larger one, be that whole or broken.
fn last_object(report: &str) -> Option<&str> {
    let (mut searched, mut found) = (0, None);
    while let Some(distance) = report[searched..].find('{') {
        let start = searched + distance;
        let rest = &report[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        match values.next()? {
            Ok(_) => {
                searched = start + values.byte_offset();
                if !is_member(&report[..start], &report[searched..]) {
                    found = Some(&report[start..searched]);
                }
            }
            Err(error) => {
                // Going on at the fault also keeps the search linear.
                let lines = rest.split_inclusive('\n').take(error.line().saturating_sub(1));
                let fault = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
                searched = report.ceil_char_boundary(start + fault.max(1));
            }
        }
    }
    found
}

/// Whether JSON's own punctuation stands on both sides.
fn is_member(before: &str, after: &str) -> bool {
    let before = before.trim_end();
    (before.ends_with(['[', ',']) || before.ends_with("\":"))
        && after.trim_start().starts_with([',', ']', '}'])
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
