//! The HANDOFF DECLARATION by which a report names its successor.

use orchd_proto::profile::Profile;
use orchd_proto::rpc::Declaration;

use super::output::output_in;

const HEADER: &str = "handoff declaration";
/// Ways of saying that no agent follows.
const NOBODY: [&str; 6] = ["none", "n/a", "nobody", "user", "orchestrator", "main"];

#[derive(Clone, Copy)]
enum Field {
    To,
    Reason,
    Context,
    KeyData,
}

/// A line without the Markdown around its words.
fn plain(line: &str) -> String {
    line.replace("**", "").replace("__", "").trim().trim_start_matches(['#', '>', ' ']).to_owned()
}

fn field_in(line: &str) -> Option<(Field, &str)> {
    let (key, value) = line.trim_start_matches(|c: char| !c.is_alphabetic()).split_once(':')?;
    let field = match key.trim().to_lowercase().as_str() {
        "to" => Field::To,
        "reason" => Field::Reason,
        "context" => Field::Context,
        "key data" | "key_data" => Field::KeyData,
        _ => return None,
    };
    Some((field, value.trim()))
}

/// The first name in a `To:` value, without the words and marks that models put around it.
fn name_in<'a>(value: &'a str, host: &Profile) -> &'a str {
    let name = ["(", ",", " - ", " – ", " — "]
        .iter()
        .fold(value, |text, mark| text.split(mark).next().unwrap_or(text))
        .trim();
    let name = name
        .trim_start_matches("the ")
        .trim_start_matches(host.words.mention_prefix)
        .trim_end_matches('.')
        .trim_end_matches(" agent");
    name.trim_matches(|c: char| "`'\"@[]* ".contains(c))
}

/// The report's last declaration, if it names an agent.
pub fn parse(report: &str, host: &Profile) -> Option<Declaration> {
    let lines: Vec<_> = report.lines().collect();
    let is_header = |line: &&str| {
        line.len() < 80 && line.trim_matches(|c: char| !c.is_alphabetic()).eq_ignore_ascii_case(HEADER)
    };
    let start = lines.iter().rposition(is_header)?;

    let mut values: [Option<String>; 4] = Default::default();
    let mut current = None;
    for line in lines[start + 1..].iter().map(|line| plain(line)) {
        // A bullet under `Context:` may itself be called `to` or `reason`.
        match field_in(&line).filter(|&(field, _)| values[field as usize].is_none()) {
            Some((field, value)) => {
                values[field as usize] = Some(value.to_owned());
                current = Some(field);
            }
            None if line.is_empty() || line.starts_with("```") => {}
            None => match current {
                Some(Field::Context) if !line.starts_with(['-', '*']) => current = None,
                Some(field @ (Field::Context | Field::KeyData)) => {
                    values[field as usize].get_or_insert_default().extend(["\n", &line]);
                }
                _ => {}
            },
        }
    }
    let [to, reason, context, key_data] = values.map(Option::unwrap_or_default);
    let to = name_in(&to, host);
    let first_word = to.split(' ').next().unwrap_or_default();
    let names_an_agent = !to.is_empty()
        && !NOBODY.iter().chain([&host.words.lead]).any(|nobody| nobody.eq_ignore_ascii_case(first_word));
    names_an_agent.then(|| Declaration {
        to: to.to_owned(),
        reason,
        context: context.trim().to_owned(),
        key_data: output_in(&key_data),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::host::PROFILE;
    use crate::policy::seeded;

    fn parse(report: &str) -> Option<Declaration> {
        super::parse(report, &PROFILE)
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn every_way_of_writing_it_reads_the_same(
            indent in " {0,4}",
            bold in "(\\*\\*)?",
            line_end in "(\r?\n){1,2}",
            bullets: bool,
            upper_case: bool,
            prose in "[a-zé :\n]{0,60}",
        ) {
            let key = |key: &str| format!("{indent}{bold}{}:{bold}", if upper_case { key.to_uppercase() } else { key.to_owned() });
            let context = if bullets { format!("{line_end}{indent}- to: src/cart.rs") } else { " to: src/cart.rs".to_owned() };
            let lines = [
                prose,
                key("Handoff Declaration"),
                format!("{} `code-quality-reviewer`", key("To")),
                format!("{} Tests pass", key("Reason")),
                format!("{}{context}", key("Context")),
                format!("{} {{\"tests_passed\": 6}}", key("Key data")),
                "That is all.".to_owned(),
            ];
            let expected = Declaration {
                to: "code-quality-reviewer".into(),
                reason: "Tests pass".into(),
                context: if bullets { "- to: src/cart.rs" } else { "to: src/cart.rs" }.into(),
                key_data: Some(json!({"tests_passed": 6})),
            };
            prop_assert_eq!(parse(&lines.join(&line_end)), Some(expected));
        }
    }

    #[test]
    fn the_name_is_found_among_other_words() {
        let mention = format!("{}beta", PROFILE.words.mention_prefix);
        for value in ["the `beta` agent", "*beta*", &mention, "beta - for review", "beta (or gamma)."] {
            assert_eq!(parse(&format!("--- 🔁 HANDOFF DECLARATION ---\n1. To: {value}")).unwrap().to, "beta");
        }
    }

    #[test]
    fn a_mention_or_an_empty_target_declares_nothing() {
        assert_eq!(parse("I left out the HANDOFF DECLARATION: nobody follows.\nTo: do"), None);
        assert_eq!(parse("HANDOFF DECLARATION:\nTo: None needed"), None);
    }
}
