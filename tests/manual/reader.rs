//! Does what a page says, block by block, and compares what it sees with what the page shows.
//!
//! - A block after "Save this as `FILE`" or "to the end of `FILE`" goes into that file.
//! - An `sh` block is run, and must succeed.
//! - A `text` block that starts with a slash command is typed into Claude Code.
//! - Any other `text` block is what the last commands printed. A line `…` stands for any lines.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::page::Block;
use crate::lab::{Lab, result_of};
use crate::sandbox::stdout_of;

const GAP: &str = "…";
/// The home folder that the pages show.
const HOME: &str = "/home/you";

static FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("([Ss]ave this as|to the end of) `([^`]+)`").unwrap());
/// The ids of runs, executions and versions.
static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[0-9a-f]{8}([0-9a-f]{4})?\b").unwrap());
/// Dates, times, durations, tokens and costs.
static MEASURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\d{4}-\d\d-\d\d|\d\d:\d\d(:\d\d)?|\b(\d+m )?\d+ ?m?s\b|\d+ tokens|\$[\d.]+").unwrap()
});

pub struct Reader<'lab> {
    lab: &'lab Lab,
    pub folder: PathBuf,
    printed: String,
    /// For each id on the page, the one that was really printed in its place.
    ids: HashMap<String, String>,
    session_id: Option<String>,
}

impl<'lab> Reader<'lab> {
    pub fn new(lab: &'lab Lab, folder: PathBuf) -> Self {
        Self { lab, folder, printed: String::new(), ids: HashMap::new(), session_id: None }
    }

    pub fn follow(&mut self, block: &Block) {
        if let Some(named) = FILE.captures(&block.introduction) {
            let path = self.folder.join(&named[2]);
            let is_added = &named[1] == "to the end of";
            let start = if is_added { fs::read_to_string(&path).unwrap() } else { String::new() };
            fs::write(path, start + &block.code).unwrap();
            return;
        }
        match block.language.as_str() {
            "sh" => self.run(&block.code),
            "text" if block.code.starts_with("/orch:") => self.type_into_the_host(block.code.trim()),
            "text" => self.compare(&block.code),
            _ => panic!("the page does not say what to do with this block:\n{}", block.code),
        }
    }

    fn run(&mut self, commands: &str) {
        let commands = ID.replace_all(commands, |id: &Captures| match self.ids.get(&id[0]) {
            Some(real) => real.clone(),
            None => panic!("no earlier output shows the id in: {commands}"),
        });
        let last_folder = self.lab.root.join("last-folder");
        let script = format!("exec 2>&1\n{commands}\npwd > '{}'", last_folder.display());
        // `orchd approve` takes an answer only from a terminal.
        let terminal = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
        let mut shell = self.lab.command("sh");
        shell.args(["-ec", &script]).current_dir(&self.folder).stdin(terminal);
        self.printed = stdout_of(shell.output().unwrap()).replace(self.lab.home.to_str().unwrap(), HOME);
        self.folder = fs::read_to_string(last_folder).unwrap().trim_end().into();
    }

    fn type_into_the_host(&mut self, line: &str) {
        // A reader allows these when asked.
        let mut flags = vec!["--permission-mode", "acceptEdits", "--allowedTools", "Bash"];
        if let Some(session_id) = &self.session_id {
            flags.extend(["--resume", session_id]);
        }
        let host = self.lab.claude_command(line, &flags).current_dir(&self.folder).spawn().unwrap();
        self.session_id = result_of(host)["session_id"].as_str().map(str::to_owned);
    }

    fn compare(&mut self, shown: &str) {
        let differs = |what: &str| format!("{what}\nThe page shows:\n{shown}\nPrinted:\n{}", self.printed);
        let mut printed = self.printed.lines();
        let mut follows_a_gap = false;
        for line in shown.lines() {
            if line == GAP {
                follows_a_gap = true;
                continue;
            }
            let is_alike = |real: &&str| without_what_varies(real) == without_what_varies(line);
            let real = if follows_a_gap { printed.find(is_alike) } else { printed.next().filter(is_alike) };
            let Some(real) = real else { panic!("{}", differs(&format!("Not printed here: {line}"))) };
            for (shown_id, real_id) in ID.find_iter(line).zip(ID.find_iter(real)) {
                let known = self.ids.entry(shown_id.as_str().into()).or_insert(real_id.as_str().into());
                assert!(known == real_id.as_str(), "{}", differs(&format!("Another id is meant: {line}")));
            }
            follows_a_gap = false;
        }
        assert!(follows_a_gap || printed.next().is_none(), "{}", differs("More was printed."));
    }
}

/// The line with one mark for each id and measure, and without the padding of columns.
fn without_what_varies(line: &str) -> String {
    let line = ID.replace_all(line, "ID");
    MEASURE.replace_all(&line, "N").split_whitespace().collect::<Vec<_>>().join(" ")
}
