//! Finds the files that a shell command plainly writes. This is guidance, and no sandbox.

pub mod holes;
mod parse;
mod programs;
mod word;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use path_clean::PathClean;
use tree_sitter::Node;

use programs::Effect;
use word::Word;

/// Only this much of a command is read.
const MAX_BYTES: usize = 64 * 1024;
/// How deep `sh -c` may nest.
const MAX_SHELLS: usize = 4;
const MAX_PATHS: usize = 256;
const MAX_PATH_BYTES: usize = 4096;

/// The paths that `command` writes, each absolute or relative to the folder where it starts.
/// A path that depends on a variable other than `PWD`, on `~` or on another command's output is left out.
pub fn written_paths(command: &str) -> Vec<String> {
    let mut paths = Vec::new();
    scan(&command[..command.floor_char_boundary(MAX_BYTES)], Some(PathBuf::new()), 0, &mut paths);
    paths
}

/// The words of each simple command, in order. A word that only running it could tell is empty.
/// `None` for a script that is too long or too tangled to read.
pub fn commands(script: &str) -> Option<Vec<Vec<String>>> {
    let tree = (script.len() <= MAX_BYTES).then(|| parse::parse(script))??;
    let (mut found, mut nodes) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = nodes.pop() {
        if node.kind() == "command" {
            found.push(words(node, script).into_iter().map(Option::unwrap_or_default).collect());
        }
        nodes.extend(node.named_children(&mut node.walk()).collect::<Vec<_>>().into_iter().rev());
    }
    Some(found)
}

fn field(node: Node, name: &str, script: &str) -> Vec<Word> {
    node.children_by_field_name(name, &mut node.walk()).map(|child| word::read(child, script)).collect()
}

fn words(command: Node, script: &str) -> Vec<Word> {
    [field(command, "name", script), field(command, "argument", script)].concat()
}

/// Whether the parser is needed. Most commands redirect only to silence or merge their output.
fn may_write(script: &str) -> bool {
    let harmless = ["/dev/null", "&1", "&2"];
    script.split('>').skip(1).any(|target| !harmless.iter().any(|it| target.trim_start().starts_with(it)))
        || script.split(|c: char| !c.is_ascii_alphanumeric()).any(programs::can_write)
}

fn scan(script: &str, cwd: Option<PathBuf>, shells: usize, paths: &mut Vec<String>) {
    if shells > MAX_SHELLS || !may_write(script) {
        return;
    }
    let Some(tree) = parse::parse(script) else { return };
    let mut walk = Walk { script, cwd, pushed: Vec::new(), done: HashSet::new(), shells, paths };
    // The grammar nests `a && b && c`, so a long chain would overflow a recursive walk.
    let mut steps = vec![Step::Visit(tree.root_node())];
    while let Some(step) = steps.pop() {
        match step {
            Step::Visit(node) => walk.visit(node, &mut steps),
            Step::Run(words) => walk.run(&words),
            Step::Restore(cwd) => walk.cwd = cwd,
        }
    }
}

enum Step<'tree> {
    Visit(Node<'tree>),
    Run(Vec<Word>),
    Restore(Option<PathBuf>),
}

struct Walk<'a> {
    script: &'a str,
    /// Unknown after `cd "$DIR"`.
    cwd: Option<PathBuf>,
    /// The stack of `pushd`.
    pushed: Vec<Option<PathBuf>>,
    /// Commands that were run together with the statement that redirects them.
    done: HashSet<usize>,
    shells: usize,
    paths: &'a mut Vec<String>,
}

impl Walk<'_> {
    fn visit<'tree>(&mut self, node: Node<'tree>, steps: &mut Vec<Step<'tree>>) {
        let mut children: Vec<_> = node.named_children(&mut node.walk()).map(Step::Visit).collect();
        match node.kind() {
            "subshell" | "command_substitution" | "process_substitution" => {
                children.push(Step::Restore(self.cwd.clone()));
            }
            "file_redirect" => self.redirect(node),
            "command" if !self.done.contains(&node.id()) => {
                children.push(Step::Run(words(node, self.script)))
            }
            "redirected_statement" => match last_command(node) {
                Some(command) => {
                    self.done.insert(command.id());
                    let all = [words(command, self.script), self.words_after_redirects(node)].concat();
                    children.insert(1, Step::Run(all));
                }
                // A block's redirects are opened before it can change folder.
                None if node.child_by_field_name("body").is_some_and(|body| body.kind() != "list") => {
                    children.rotate_left(1);
                }
                None => {}
            },
            _ => {}
        }
        steps.extend(children.into_iter().rev());
    }

    /// The grammar gives the `b` of `tee >a b` to the redirect.
    fn words_after_redirects(&self, statement: Node) -> Vec<Word> {
        let mut words = Vec::new();
        for redirect in statement.children_by_field_name("redirect", &mut statement.walk()) {
            words.extend(field(redirect, "destination", self.script).into_iter().skip(1));
            words.extend(field(redirect, "argument", self.script));
        }
        words
    }

    fn redirect(&mut self, node: Node) {
        let Some(Some(target)) = field(node, "destination", self.script).into_iter().next() else { return };
        let is_descriptor = target == "-" || target.parse::<u32>().is_ok();
        let writes = node.children(&mut node.walk()).any(|operator| match operator.kind() {
            ">" | ">>" | ">|" | "&>" | "&>>" => true,
            ">&" => !is_descriptor,
            _ => false,
        });
        if writes {
            self.record(&target);
        }
    }

    fn run(&mut self, words: &[Word]) {
        match programs::effect(words) {
            Effect::Writes(paths) => paths.iter().for_each(|path| self.record(path)),
            Effect::Script(script) => scan(&script, self.cwd.clone(), self.shells + 1, self.paths),
            Effect::Enter(folder) => self.cwd = folder.and_then(|folder| self.resolve(&folder)),
            Effect::Push(folder) => {
                let next = folder.and_then(|folder| self.resolve(&folder));
                self.pushed.push(std::mem::replace(&mut self.cwd, next));
            }
            Effect::Pop => self.cwd = self.pushed.pop().flatten(),
        }
    }

    fn resolve(&self, path: &str) -> Option<PathBuf> {
        let path = Path::new(path);
        let resolved = if path.is_absolute() { path.clean() } else { self.cwd.as_ref()?.join(path).clean() };
        (resolved.as_os_str().len() <= MAX_PATH_BYTES).then_some(resolved)
    }

    fn record(&mut self, written: &str) {
        let Some(path) = self.resolve(written).filter(|path| !path.starts_with("/dev")) else { return };
        let path = path.to_string_lossy().into_owned();
        if !written.is_empty() && self.paths.len() < MAX_PATHS && !self.paths.contains(&path) {
            self.paths.push(path);
        }
    }
}

/// The command that a statement's redirects belong to. The grammar hangs those of `a && b >c` on the list.
fn last_command(statement: Node) -> Option<Node> {
    let mut node = statement.child_by_field_name("body")?;
    while matches!(node.kind(), "list" | "pipeline" | "negated_command") {
        node = node.named_children(&mut node.walk()).last()?;
    }
    (node.kind() == "command").then_some(node)
}

#[cfg(test)]
mod tests;
