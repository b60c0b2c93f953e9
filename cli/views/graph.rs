//! Directed graphs as Mermaid and DOT. Nodes get made-up ids, so a name is only ever a label.

use std::fmt::Write;

use super::words::count;
use crate::output::one_line;

const LABEL_WIDTH: usize = 120;

#[derive(Default)]
pub struct Graph {
    labels: Vec<String>,
    edges: Vec<Edge>,
}

pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub label: Option<String>,
    pub dashed: bool,
}

impl Edge {
    /// A step's `on_failure`.
    pub fn going_back(from: usize, to: usize, max: u32) -> Self {
        Self {
            from,
            to,
            label: Some(format!("on failure, up to {}", count(max as usize, "time"))),
            dashed: true,
        }
    }
}

impl Graph {
    /// The node with this label, which is added if it is new.
    pub fn node(&mut self, label: &str) -> usize {
        self.labels.iter().position(|known| known == label).unwrap_or_else(|| {
            self.labels.push(label.to_owned());
            self.labels.len() - 1
        })
    }

    pub fn connect(&mut self, edge: Edge) {
        self.edges.push(edge);
    }

    pub fn mermaid(&self) -> String {
        let mut text = String::from("flowchart LR\n");
        for (node, label) in self.labels.iter().enumerate() {
            _ = writeln!(text, "    n{node}[{}]", mermaid_string(label));
        }
        for Edge { from, to, label, dashed } in &self.edges {
            let arrow = if *dashed { "-.->" } else { "-->" };
            let label = label.as_deref().map(|label| format!("|{}|", mermaid_string(label)));
            _ = writeln!(text, "    n{from} {arrow}{} n{to}", label.unwrap_or_default());
        }
        text
    }

    pub fn dot(&self) -> String {
        let mut text = String::from("digraph {\n    rankdir=LR\n    node [shape=box]\n");
        for (node, label) in self.labels.iter().enumerate() {
            _ = writeln!(text, "    n{node} [label={}]", dot_string(label));
        }
        for Edge { from, to, label, dashed } in &self.edges {
            let style = if *dashed { "dashed" } else { "solid" };
            let label = dot_string(label.as_deref().unwrap_or_default());
            _ = writeln!(text, "    n{from} -> n{to} [label={label}, style={style}]");
        }
        text + "}\n"
    }
}

/// Mermaid reads HTML, Markdown and directives even between quotes, so punctuation becomes `#CODE;`.
fn mermaid_string(label: &str) -> String {
    let mut text = String::new();
    for character in one_line(label, LABEL_WIDTH).chars() {
        let is_inert = !character.is_ascii_punctuation()
            || matches!(character, '(' | ')' | ',' | '/')
            || (character == '-' && !text.is_empty());
        if is_inert {
            text.push(character);
        } else {
            _ = write!(text, "#{};", u32::from(character));
        }
    }
    if text.is_empty() {
        text.push_str("#32;");
    }
    // Its lexer takes any line that holds `direction LR` for a statement.
    format!("\"{}\"", text.replace("direction ", "direction#32;"))
}

fn dot_string(label: &str) -> String {
    let text = one_line(label, LABEL_WIDTH).replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{text}\"")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use regex::Regex;

    use super::*;

    #[test]
    fn no_label_leaves_its_quotes() {
        let mermaid = Regex::new(r#"^"([^"<>`%#;&|\\\[\]{}*_$:\n]|#\d+;)+"$"#).unwrap();
        let dot = Regex::new(r#"^"([^"\\&\n]|\\["\\]|&amp;)*"$"#).unwrap();
        let config =
            ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() };
        proptest!(config, |(label in "[ -~\n\u{1b}é]{0,140}")| {
            prop_assert!(mermaid.is_match(&mermaid_string(&label)));
            prop_assert!(dot.is_match(&dot_string(&label)));
        });
    }
}
