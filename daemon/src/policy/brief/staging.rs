//! The `## Project Context` section of a brief: what applies to the task, within one budget.

use orchd_proto::rpc::Note;

use crate::policy::agent::Agent;
use crate::policy::catalog::Catalog;
use crate::policy::decision::Decision;
use crate::policy::fence::{defuse, fence};
use crate::policy::message::message;
use crate::policy::text::{clip, fair_shares, gist, head, length};

const MAX_TASKS: usize = 5;
const MAX_DECISIONS: usize = 3;
const MAX_ISSUES: usize = 3;
/// A block with less room than this would say nothing.
const LEAST_BLOCK: usize = 40;

#[derive(Default)]
pub struct Material<'a> {
    pub rules: &'a [String],
    pub technologies: &'a [String],
    pub test_command: Option<&'a str>,
    pub pending_tasks: Vec<String>,
    /// Candidates, of which the most relevant are cited.
    pub decisions: Vec<Decision>,
    /// Each issue file's path and text.
    pub issues: Vec<(String, String)>,
    pub notes: Vec<Note>,
}

struct Block {
    title: String,
    /// Set when the body comes from a model or a file, and must be fenced.
    source: Option<&'static str>,
    body: String,
}

impl Block {
    fn render(&self, body: &str) -> String {
        let body = self.source.map_or_else(|| defuse(body), |source| fence(source, body));
        format!("{} (from orchd):\n{body}", self.title)
    }
}

pub fn section(material: Material, task: &str, role: &str, catalog: &Catalog, budget: usize) -> String {
    let agent = catalog.get(role);
    let block = |title: &str, source, body| Block { title: title.to_owned(), source, body };
    let tasks = material.pending_tasks.iter().take(MAX_TASKS).map(|task| gist(task, 200));
    let decisions = most_relevant(&material.decisions, task, agent, catalog);
    let decisions = decisions.iter().map(|past| format!("{} by {}: {}", past.id, past.agent, past.summary));
    let notes =
        material.notes.iter().map(|note| format!("{} (by {}): {}", note.key, note.author, note.value));
    let mut blocks = vec![
        block(
            &format!("Rules in {}", catalog.host().words.rules_file),
            None,
            bullets(material.rules.iter().cloned()),
        ),
        block("This project", None, bullets(project_facts(&material, task, agent).into_iter())),
        block("Other pending tasks, which are not yours", Some("task list"), bullets(tasks)),
        block("Earlier decisions", Some("decision log"), bullets(decisions)),
        block("Shared notes", Some("blackboard"), bullets(notes)),
    ];
    let issues = material.issues.into_iter();
    blocks.extend(issues.map(|(path, text)| {
        block(&format!("Issue {}", defuse(&gist(&path, 200))), Some("issue file"), text)
    }));
    blocks.retain(|block| !block.body.trim().is_empty());

    let frames: usize = blocks.iter().map(|block| length(&block.render("")) + 2).sum();
    let lengths: Vec<_> = blocks.iter().map(|block| length(&block.body)).collect();
    let shares = fair_shares(&lengths, budget.saturating_sub(frames));
    let fitted =
        blocks.iter().zip(shares).filter(|(block, share)| *share >= LEAST_BLOCK.min(length(&block.body)));
    fitted.map(|(block, share)| block.render(&clip(&block.body, share))).collect::<Vec<_>>().join("\n\n")
}

fn bullets(items: impl Iterator<Item = String>) -> String {
    items.map(|item| format!("- {item}")).collect::<Vec<_>>().join("\n")
}

fn project_facts(material: &Material, task: &str, agent: Option<&Agent>) -> Vec<String> {
    let is_test_word =
        |word: &str| matches!(word, "test" | "tests" | "testing" | "tester" | "tdd" | "coverage");
    let about_tests =
        |text: &str| text.to_lowercase().split(|c: char| !c.is_alphanumeric()).any(is_test_word);
    let is_test_work = about_tests(head(task, 2_000)) || agent.is_some_and(|agent| about_tests(&agent.name));
    let facts = [
        (!material.technologies.is_empty()).then(|| format!("Stack: {}", material.technologies.join(", "))),
        material.test_command.map(|command| format!("Test command: `{command}`")),
        is_test_work.then(|| message!("testing_reminder")),
    ];
    facts.into_iter().flatten().collect()
}

/// A word shared with the task counts 3, and one shared with the agent's definition 1.
/// One word in common with the task is chance, so it takes more than that.
fn most_relevant<'a>(
    decisions: &'a [Decision],
    task: &str,
    agent: Option<&Agent>,
    catalog: &Catalog,
) -> Vec<&'a Decision> {
    if decisions.is_empty() {
        return Vec::new();
    }
    let mut terms = catalog.term_reader();
    let mut distinct_terms = |text: &str| terms(head(text, 2_000));
    let of_task = distinct_terms(task);
    let of_agent =
        agent.map(|agent| distinct_terms(&format!("{} {}", agent.description, head(&agent.body, 1_000))));
    let of_agent = &of_agent.unwrap_or_default() - &of_task;
    let score = |decision: &'a Decision| {
        let own = distinct_terms(&format!("{} {}", decision.summary, decision.task));
        let shared = own.intersection(&of_task).count();
        let score = 3 * shared + own.intersection(&of_agent).count();
        (shared > 0 && score >= 5).then_some((score, decision))
    };
    let mut scored: Vec<_> = decisions.iter().filter_map(score).collect();
    scored.sort_by_key(|&(score, decision)| std::cmp::Reverse((score, decision.time)));
    scored.into_iter().take(MAX_DECISIONS).map(|(_, decision)| decision).collect()
}

/// The numbers that a task writes as `#123`.
pub fn issue_numbers(task: &str) -> Vec<u64> {
    let mut numbers = Vec::new();
    for after in task.split('#').skip(1) {
        let word = after.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        numbers.extend(word.parse::<u64>().ok().filter(|number| !numbers.contains(number)));
        if numbers.len() == MAX_ISSUES {
            break;
        }
    }
    numbers
}
