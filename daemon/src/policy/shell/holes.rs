//! Tells how the shell reads each place of a script where a value is to stand.

use std::ops::Range;

use tree_sitter::Node;

use super::{last_command, parse};

/// Stands for a value. No script can hold it otherwise.
pub const HOLE: char = '\0';

const SHELLS: [&str; 9] = ["sh", "bash", "dash", "ash", "ksh", "mksh", "zsh", "$SHELL", "${SHELL}"];
/// These run the rest of their words in the same shell.
const BUILTIN_PREFIXES: [&str; 4] = ["command", "builtin", "time", "-p"];
const COMPARISONS: [&str; 6] = ["-eq", "-ne", "-gt", "-ge", "-lt", "-le"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quoting {
    Bare,
    Single,
    Double,
}

/// A place where a variable would be evaluated, or would not be expanded.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hazard {
    Script,
    Arithmetic,
    HereDocument,
    /// Inside `$'...'`.
    DollarQuotes,
    /// The grammar makes no sense of the text around it.
    Unreadable,
}

#[derive(Debug, Clone, Copy)]
pub struct Hole {
    pub offset: usize,
    pub quoting: Quoting,
    pub hazard: Option<Hazard>,
    /// It follows a `$` that would otherwise start an expansion.
    pub follows_dollar: bool,
}

#[derive(Clone, Copy)]
struct Surroundings {
    quoting: Quoting,
    hazard: Option<Hazard>,
    in_double_brackets: bool,
}

/// The script's holes in order, or `None` if it is too long or tangled to read.
pub fn holes(script: &str) -> Option<Vec<Hole>> {
    let plain = |(offset, _)| Hole { offset, quoting: Quoting::Bare, hazard: None, follows_dollar: false };
    let mut holes: Vec<Hole> = script.match_indices(HOLE).map(plain).collect();
    if holes.is_empty() {
        return Some(holes);
    }
    let tree = parse::parse(&script.replace(HOLE, "x"))?;
    let mut evaluated = Vec::new();
    let outermost = Surroundings { quoting: Quoting::Bare, hazard: None, in_double_brackets: false };
    let mut waiting = vec![(tree.root_node(), outermost)];
    while let Some((node, outer)) = waiting.pop() {
        let inside = within(&mut holes, node.byte_range());
        if inside.is_empty() {
            continue;
        }
        let around = surroundings(node, outer, script);
        for hole in inside {
            (hole.quoting, hole.hazard) = (around.quoting, around.hazard);
            hole.follows_dollar |= node.kind() == "simple_expansion"
                && script.get(node.start_byte()..hole.offset).is_some_and(|lead| lead.trim_start() == "$");
        }
        evaluated.extend(evaluated_words(node, script));
        waiting.extend(node.named_children(&mut node.walk()).map(|child| (child, around)));
    }
    for (range, hazard) in evaluated {
        for hole in within(&mut holes, range) {
            hole.hazard = Some(hazard);
        }
    }
    Some(holes)
}

fn within(holes: &mut [Hole], range: Range<usize>) -> &mut [Hole] {
    let first = holes.partition_point(|hole| hole.offset < range.start);
    let end = holes.partition_point(|hole| hole.offset < range.end);
    &mut holes[first..end]
}

fn text<'a>(node: Node, script: &'a str) -> &'a str {
    script.get(node.byte_range()).unwrap_or_default()
}

fn surroundings(node: Node, outer: Surroundings, script: &str) -> Surroundings {
    let mut around = outer;
    let has_token = |token: &str| node.children(&mut node.walk()).any(|child| child.kind() == token);
    let mut add = |hazard| _ = around.hazard.get_or_insert(hazard);
    match node.kind() {
        "ERROR" => add(Hazard::Unreadable),
        "heredoc_body" | "heredoc_start" | "heredoc_end" => add(Hazard::HereDocument),
        "ansi_c_string" => add(Hazard::DollarQuotes),
        "arithmetic_expansion" | "subscript" | "c_style_for_statement" => add(Hazard::Arithmetic),
        "compound_statement" | "test_command" if has_token("((") => add(Hazard::Arithmetic),
        "expansion" if has_token(":") => add(Hazard::Arithmetic),
        "binary_expression" if outer.in_double_brackets => {
            let operator = node.child_by_field_name("operator");
            if operator.is_some_and(|operator| COMPARISONS.contains(&text(operator, script))) {
                add(Hazard::Arithmetic);
            }
        }
        _ => {}
    }
    match node.kind() {
        "string" => around.quoting = Quoting::Double,
        "raw_string" => around.quoting = Quoting::Single,
        "expansion" => around.quoting = Quoting::Bare,
        "test_command" => around.in_double_brackets = has_token("[["),
        // These hold commands of their own, whose words are neither quoted nor computed from outside.
        "command_substitution" | "process_substitution" | "do_group" => {
            around.quoting = Quoting::Bare;
            around.in_double_brackets = false;
            if around.hazard == Some(Hazard::Arithmetic) {
                around.hazard = None;
            }
        }
        _ => {}
    }
    around
}

/// The words of a command that a shell reads once more, after it has expanded them.
fn evaluated_words(node: Node, script: &str) -> Vec<(Range<usize>, Hazard)> {
    let nodes = words_of(node);
    let words: Vec<String> =
        nodes.iter().map(|word| text(*word, script).replace(['"', '\'', '\\'], "")).collect();
    let name = words.iter().take_while(|word| BUILTIN_PREFIXES.contains(&word.as_str())).count();
    let mut found: Vec<(usize, Hazard)> = match words.get(name).map(String::as_str) {
        Some("eval" | "trap") => (name..words.len()).map(|index| (index, Hazard::Script)).collect(),
        Some("let") => (name..words.len()).map(|index| (index, Hazard::Arithmetic)).collect(),
        _ => Vec::new(),
    };
    // Any word may name a shell, since `sudo`, `xargs`, `find` and many more start one.
    for (index, word) in words.iter().enumerate() {
        if SHELLS.contains(&word.rsplit('/').next().unwrap_or_default())
            && let Some(position) = script_argument(&words[index + 1..])
        {
            found.push((index + 1 + position, Hazard::Script));
        }
    }
    found.into_iter().map(|(index, hazard)| (nodes[index].byte_range(), hazard)).collect()
}

fn words_of(node: Node) -> Vec<Node> {
    let command = match node.kind() {
        "command" => Some(node),
        "redirected_statement" => last_command(node),
        _ => None,
    };
    let Some(command) = command else { return Vec::new() };
    let mut words: Vec<_> = command.child_by_field_name("name").into_iter().collect();
    words.extend(command.children_by_field_name("argument", &mut command.walk()));
    if command != node {
        // The grammar gives the `-c` of `sh 2>log -c` to the redirect.
        for redirect in node.children_by_field_name("redirect", &mut node.walk()) {
            words.extend(redirect.children_by_field_name("destination", &mut redirect.walk()).skip(1));
        }
    }
    words
}

/// Which of a shell's arguments is a script: the first after the options, if `-c` is among those.
fn script_argument(arguments: &[String]) -> Option<usize> {
    let (mut index, mut has_script) = (0, false);
    loop {
        let argument = arguments.get(index)?;
        if ["--rcfile", "--init-file"].contains(&argument.as_str()) {
            index += 1;
        } else if !argument.starts_with(['-', '+']) {
            return if has_script { Some(index) } else { None };
        } else if !argument.starts_with("--") {
            has_script |= argument.contains('c');
            // Each of these takes the name of an option, as in `-euo pipefail`.
            index += argument.matches(['o', 'O']).count();
        }
        index += 1;
    }
}
