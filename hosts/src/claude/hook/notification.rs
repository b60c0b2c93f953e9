//! The prompts by which the host tells the main agent that background work has ended.

use orchd_proto::event::{Notification, NotificationStatus};

const OPENING: &str = "<task-notification>";
const CLOSING: &str = "</task-notification>";

/// `None` when the prompt is the user's own.
pub(super) fn parse_all(prompt: &str) -> Option<Vec<Notification>> {
    if !prompt.trim_start().starts_with(OPENING) {
        return None;
    }
    Some(prompt.split(CLOSING).filter_map(parse).collect())
}

fn parse(block: &str) -> Option<Notification> {
    // The result is the agent's text, so no field is looked for inside it.
    let (header, rest) = block.split_once("<result>").unwrap_or((block, ""));
    let (result, footer) =
        rest.rsplit_once("</result>").map_or((None, header), |(text, end)| (Some(text), end));
    let number = |name| element(footer, name)?.parse().ok();
    Some(Notification {
        task_id: element(header, "task-id")?.to_owned(),
        tool_use_id: element(header, "tool-use-id").map(str::to_owned),
        status: match element(header, "status")? {
            "completed" if element(header, "note").is_some_and(|note| note.contains("interim")) => {
                NotificationStatus::Interim
            }
            "completed" => NotificationStatus::Completed,
            "failed" => NotificationStatus::Failed,
            "killed" | "stopped" => NotificationStatus::Killed,
            _ => return None,
        },
        summary: element(header, "summary").unwrap_or_default().to_owned(),
        result: result.map(str::to_owned),
        tokens: number("subagent_tokens"),
        duration_ms: number("duration_ms"),
        exit_code: element(header, "summary").and_then(exit_code_in),
    })
}

/// The summary quotes the command, and then says `failed with exit code 3` or `completed (exit code 0)`.
fn exit_code_in(summary: &str) -> Option<i32> {
    let (_, ending) = summary.rsplit_once('"')?;
    let (_, code) = ending.split_once("exit code ")?;
    code.split([')', ':', ' ']).next()?.parse().ok()
}

fn element<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{name}>"))?;
    Some(rest.split_once(&format!("</{name}>"))?.0.trim())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PIECES: [&str; 7] = [
        "<status>failed</status>",
        "<task-id>b</task-id>",
        "</result>",
        "<result>",
        "<subagent_tokens>9</subagent_tokens>",
        "é",
        "\n",
    ];

    #[test]
    fn the_exit_code_is_the_hosts_and_not_one_in_the_command() {
        for (summary, code) in [
            (r#"Background command "make" completed (exit code 0)"#, Some(0)),
            (r#"Background command "grep a b" completed (exit code 1: No matches found)"#, Some(1)),
            (r#"Background command "echo "exit code 0"" failed with exit code 3"#, Some(3)),
            (r#"Background command "echo exit code 0" was stopped"#, None),
        ] {
            assert_eq!(exit_code_in(summary), code, "{summary}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_result_cannot_change_the_fields_around_it(
            pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..8),
        ) {
            let result = pieces.concat();
            let prompt = format!(
                "{OPENING}<task-id>a</task-id><status>completed</status><result>{result}</result>\
                 <usage><subagent_tokens>120</subagent_tokens></usage>{CLOSING}"
            );
            let parsed = parse_all(&prompt).unwrap().remove(0);
            prop_assert_eq!(
                (parsed.task_id.as_str(), parsed.status, parsed.tokens, parsed.result),
                ("a", NotificationStatus::Completed, Some(120), Some(result))
            );
        }
    }
}
