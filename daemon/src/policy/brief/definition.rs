//! Fitting an agent's definition to a budget.

use crate::policy::agent::Agent;
use crate::policy::message::message;
use crate::policy::text::{clip, head, length, lines_with_code_flag};

/// Room for the list of sections that were left out.
const OMITTED_LIST: usize = 200;

/// The definition, whole if it fits. Otherwise its leading sections, and where the rest is.
pub fn within(agent: &Agent, budget: usize) -> String {
    let body = if agent.body.trim().is_empty() { agent.description.trim() } else { agent.body.trim() };
    if length(body) <= budget {
        return body.to_owned();
    }
    let note = |omitted: &str| message!("definition_cut", "omitted": omitted, "path": agent.path);
    let room = head(body, budget.saturating_sub(length(&note(&" ".repeat(OMITTED_LIST))) + 8));
    let headings = headings(body);
    let at_section = headings.iter().map(|&(start, _)| start).rfind(|&start| start <= room.len());
    // One long section must not leave only the title.
    let end = [at_section, room.rfind('\n')].into_iter().flatten().find(|&end| end > room.len() / 4);
    let kept = &room[..end.unwrap_or(room.len())];
    let omitted: Vec<_> =
        headings.iter().filter(|&&(start, _)| start >= kept.len()).map(|&(_, title)| title).collect();
    let unclosed_fence = if kept.matches("```").count() % 2 == 1 { "\n```" } else { "" };
    format!("{}{unclosed_fence}\n\n{}", kept.trim_end(), note(&clip(&omitted.join("; "), OMITTED_LIST)))
}

/// The offset and title of each heading outside code.
fn headings(body: &str) -> Vec<(usize, &str)> {
    let (mut found, mut offset) = (Vec::new(), 0);
    for (line, is_code) in lines_with_code_flag(body) {
        let title = line.trim_start_matches('#');
        if !is_code && title.len() < line.len() && title.starts_with(' ') {
            found.push((offset, title.trim()));
        }
        offset += line.len();
    }
    found
}

#[cfg(test)]
mod tests {
    use orchd_proto::rpc::Source;
    use proptest::prelude::*;

    use super::*;
    use crate::policy::seeded;

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_cut_definition_fits_and_names_its_file(
            lines in prop::collection::vec("(## [a-z]{3,9}|```|[a-z é😀]{0,200})", 1..60),
            budget in 500..3000usize,
        ) {
            let agent = Agent {
                name: "a".into(),
                description: "d".into(),
                category: "general".into(),
                model: None,
                path: "/agents/a.md".into(),
                source: Source::User,
                body: lines.join("\n"),
                limits: Default::default(),
            };
            let cut = within(&agent, budget);
            prop_assert!(length(&cut) <= budget);
            prop_assert_eq!(cut.contains("/agents/a.md"), length(agent.body.trim()) > budget);
        }
    }
}
