//! Finds the rules in Markdown. Each is whole, with its heading and with the list or code that completes it.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::project::text::one_line;

const OWN_BLOCK: (&str, &str) = ("<!-- orchd:begin -->", "<!-- orchd:end -->");
const MARKERS: [&str; 7] = ["always", "never", "must", "mustn't", "don't", "dont", "do not"];
/// A longer rule is left out, since one that is cut short can say the opposite.
const MAX_RULE_CHARS: usize = 1_500;

#[derive(Default)]
pub struct Statements {
    pub rules: Vec<String>,
    /// The Markdown files named as `@path`.
    pub imports: Vec<String>,
}

/// Which of a file's statements are rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Those that say always, never, must or don't.
    Orders,
    /// The file holds nothing else.
    Everything,
}

/// A block at the top level, as plain text.
enum Block {
    Heading(String),
    Paragraph(String),
    /// A list's items, each with what is nested in it, or a table's rows.
    List(Vec<String>),
    Code(String),
}

impl Statements {
    pub fn of(markdown: &str, scope: Scope) -> Self {
        let blocks = blocks(&without_own_block(markdown).replace('\u{a0}', " "));
        let mut found = Self::default();
        for block in &blocks {
            match block {
                Block::Heading(text) | Block::Paragraph(text) => found.add_imports(text),
                Block::List(items) => items.iter().for_each(|item| found.add_imports(item)),
                Block::Code(_) => {}
            }
        }
        let (mut heading, mut all_count) = (String::new(), scope == Scope::Everything);
        let mut blocks = blocks.into_iter().peekable();
        while let Some(block) = blocks.next() {
            let counts = |text: &str| all_count || is_rule(text);
            let statements = match block {
                Block::Heading(text) => {
                    // "Things you must know" is a title, and "Never" is an order that its section completes.
                    let is_order = opens_with_marker(&text);
                    all_count = is_order || scope == Scope::Everything;
                    if is_order && matches!(blocks.peek(), None | Some(Block::Heading(_))) {
                        found.keep("", &text);
                    }
                    heading = text.trim_end_matches(':').to_owned();
                    continue;
                }
                Block::Paragraph(text) => {
                    let introduces = |next: &Block| match next {
                        Block::Heading(_) => false,
                        Block::Paragraph(_) => text.ends_with(':') && counts(&text),
                        Block::List(items) => {
                            counts(&text) || (text.ends_with(':') && items.iter().any(|item| is_rule(item)))
                        }
                        Block::Code(_) => counts(&text),
                    };
                    match blocks.next_if(introduces) {
                        Some(Block::List(items)) => vec![format!("{text}\n  - {}", items.join("\n  - "))],
                        Some(Block::Paragraph(rest) | Block::Code(rest) | Block::Heading(rest)) => {
                            vec![format!("{text} {rest}")]
                        }
                        None if counts(&text) => vec![text],
                        None => Vec::new(),
                    }
                }
                Block::List(items) => items.into_iter().filter(|item| counts(item)).collect(),
                Block::Code(code) if all_count => vec![code],
                Block::Code(_) => Vec::new(),
            };
            statements.iter().for_each(|statement| found.keep(&heading, statement));
        }
        found
    }

    fn keep(&mut self, heading: &str, statement: &str) {
        let rule =
            if heading.is_empty() { statement.to_owned() } else { format!("{heading} › {statement}") };
        if rule.chars().count() <= MAX_RULE_CHARS {
            self.rules.push(rule);
        }
    }

    fn add_imports(&mut self, text: &str) {
        let outside_code = text.split('`').step_by(2).flat_map(str::split_whitespace);
        let imports = outside_code.filter_map(|word| word.strip_prefix('@'));
        let imports = imports.map(|path| path.trim_end_matches(['.', ',', ';', ')']));
        self.imports.extend(imports.filter(|path| path.to_lowercase().ends_with(".md")).map(String::from));
    }
}

/// A file whose header has `paths` gives none, since the host loads it only for work on those paths.
fn blocks(markdown: &str) -> Vec<Block> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let (mut blocks, mut items, mut text) = (Vec::new(), Vec::new(), String::new());
    let (mut depth, mut is_code) = (0, false);
    let take = |text: &mut String| one_line(&std::mem::take(text));
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::End(TagEnd::MetadataBlock(_)) if text.lines().any(|line| line.starts_with("paths:")) => {
                return Vec::new();
            }
            Event::End(TagEnd::MetadataBlock(_) | TagEnd::TableHead) => text.clear(),
            Event::Start(Tag::List(_) | Tag::Table(_)) => depth += 1,
            Event::End(TagEnd::List(_) | TagEnd::Table) => {
                depth -= 1;
                if depth == 0 {
                    blocks.push(Block::List(std::mem::take(&mut items)));
                }
            }
            Event::Start(Tag::Item) if depth > 1 => {
                text.push_str(if text.trim_end().ends_with([':', '.']) { " " } else { "; " });
            }
            Event::End(TagEnd::Item | TagEnd::TableRow) if depth == 1 => items.push(take(&mut text)),
            Event::Start(Tag::TableCell) if !text.is_empty() => text.push_str(": "),
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => {
                is_code = false;
                if depth == 0 {
                    blocks.push(Block::Code(take(&mut text)));
                }
            }
            Event::End(TagEnd::Heading(_)) if depth == 0 => blocks.push(Block::Heading(take(&mut text))),
            Event::End(TagEnd::Paragraph) if depth == 0 => blocks.push(Block::Paragraph(take(&mut text))),
            Event::Text(code) if is_code => {
                for line in code.lines().filter(|line| !line.trim().is_empty()) {
                    text.push_str(&format!(" `{}`", line.trim()));
                }
            }
            Event::Text(words) | Event::InlineHtml(words) if !words.starts_with("<!--") => {
                text.push_str(&words)
            }
            Event::Code(code) => text.push_str(&format!("`{code}`")),
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) => {
                text.push(' ');
            }
            _ => {}
        }
    }
    blocks
}

/// orchd's own protocol is for the main agent. A block that was never closed runs to the end.
fn without_own_block(markdown: &str) -> String {
    let mut parts = markdown.split(OWN_BLOCK.0);
    let before = parts.next();
    let after = parts.filter_map(|part| part.split_once(OWN_BLOCK.1)).map(|(_, after)| after);
    before.into_iter().chain(after).collect::<Vec<_>>().join("\n")
}

/// The words outside code spans, in lower case, with a space on both sides of each.
fn words(text: &str) -> String {
    let prose = text.split('`').step_by(2).collect::<Vec<_>>().join(" ").to_lowercase().replace('’', "'");
    let words = prose.split(|letter: char| !letter.is_alphanumeric() && !matches!(letter, '\'' | '-' | '_'));
    format!(" {} ", words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "))
}

fn opens_with_marker(text: &str) -> bool {
    let words = words(text);
    MARKERS.iter().any(|marker| words.starts_with(&format!(" {marker} ")))
}

fn is_rule(text: &str) -> bool {
    let words = words(text);
    !text.ends_with('?') && MARKERS.iter().any(|marker| words.contains(&format!(" {marker} ")))
}

#[cfg(test)]
#[path = "statements_tests.rs"]
mod tests;
