//! The `## Project Context` section of a brief: what applies to the task, within one budget.

use orchd_proto::rpc::Note;

use crate::policy::agent::Agent;
use crate::policy::catalog::Catalog;
use crate::policy::fence::{defuse, fence};
use crate::policy::message::message;
use crate::policy::text::{clip, fair_shares, gist, head, length};

const MAX_TASKS: usize = 5;
const MAX_ISSUES: usize = 3;
/// A block with less room than this would say nothing.
const LEAST_BLOCK: usize = 40;

#[derive(Default)]
pub struct Material<'a> {
    pub rules: &'a [String],
    /// Whether it is for a headless step, which the rules bind as they would the main agent.
    pub is_for_step: bool,
    pub technologies: &'a [String],
    pub test_command: Option<&'a str>,
    pub pending_tasks: Vec<String>,
    /// Whether the agent has a tool to run them with.
    pub may_run_tests: bool,
    /// A line for each report of an earlier conversation that is cited.
    pub records: Vec<String>,
    /// Each issue file's path and text.
    pub issues: Vec<(String, String)>,
    pub notes: Vec<Note>,
}

enum Body {
    /// Each item is whole or left out, since half a rule or half a path misleads.
    Items(Vec<String>),
    Text(String),
}

impl Body {
    fn within(&self, limit: usize) -> String {
        match self {
            Self::Text(text) if limit < LEAST_BLOCK.min(length(text)) => String::new(),
            Self::Text(text) => clip(text, limit),
            Self::Items(items) => {
                let (mut kept, mut room) = (Vec::new(), limit.saturating_add(1));
                for item in items {
                    if let Some(left) = room.checked_sub(length(item) + "- \n".len()) {
                        kept.push(item.clone());
                        room = left;
                    }
                }
                bullets(kept.into_iter())
            }
        }
    }
}

struct Block {
    title: String,
    /// Set when the body comes from a model or a file, and must be fenced.
    source: Option<&'static str>,
    body: Body,
}

impl Block {
    fn render(&self, body: &str) -> String {
        let body = self.source.map_or_else(|| defuse(body), |source| fence(source, body));
        format!("{} (from orchd):\n{body}", self.title)
    }
}

pub fn section(material: Material, task: &str, role: &str, catalog: &Catalog, budget: usize) -> String {
    let block = |title: &str, source, body| Block { title: title.to_owned(), source, body };
    let facts = project_facts(&material, task, catalog.get(role));
    let tasks = material.pending_tasks.iter().take(MAX_TASKS).map(|task| gist(task, 200));
    let mut blocks = Vec::new();
    if !material.rules.is_empty() {
        let title = if material.is_for_step {
            message!("step_rules_title", "host": catalog.host().words)
        } else {
            message!("rules_title")
        };
        blocks.push(block(&title, None, Body::Items(material.rules.to_vec())));
    }
    blocks.extend([
        block("This project", None, Body::Items(facts)),
        block("Other pending tasks, which are not yours", Some("task list"), Body::Items(tasks.collect())),
        block(
            "Reports from earlier conversations about files that your task names, which may be out of date",
            Some("earlier records"),
            Body::Items(material.records),
        ),
        block("Shared notes", Some("blackboard"), Body::Text(list_of_notes(&material.notes))),
    ]);
    for (path, text) in material.issues {
        blocks.push(block(
            &format!("Issue {}", defuse(&gist(&path, 200))),
            Some("issue file"),
            Body::Text(text),
        ));
    }
    blocks.retain(|block| !block.body.within(usize::MAX).trim().is_empty());

    let frames: usize = blocks.iter().map(|block| length(&block.render("")) + 2).sum();
    let lengths: Vec<_> = blocks.iter().map(|block| length(&block.body.within(usize::MAX))).collect();
    let mut fitted = Vec::new();
    for (block, share) in blocks.iter().zip(fair_shares(&lengths, budget.saturating_sub(frames))) {
        let body = block.body.within(share);
        if !body.is_empty() {
            fitted.push(block.render(&body));
        }
    }
    fitted.join("\n\n")
}

pub fn list_of_notes(notes: &[Note]) -> String {
    bullets(notes.iter().map(|note| format!("{} (by {}): {}", note.key, note.author, note.value)))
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
    let mut facts = Vec::new();
    if !material.technologies.is_empty() {
        facts.push(format!("Stack: {}", material.technologies.join(", ")));
    }
    if material.may_run_tests {
        facts.extend(material.test_command.map(|command| format!("Test command: `{command}`")));
        if is_test_work {
            facts.push(message!("testing_reminder"));
        }
    }
    facts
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
