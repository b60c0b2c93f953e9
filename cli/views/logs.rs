//! Prints logs that may still grow.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::output::{Unwritten, printable};

pub struct Log {
    pub title: String,
    pub path: PathBuf,
}

pub struct LogPrinter {
    /// How many bytes of each log were printed.
    printed: HashMap<PathBuf, u64>,
    latest: Option<PathBuf>,
    /// Whether the first log has a title too. Later ones always do.
    titles_first: bool,
}

impl LogPrinter {
    pub fn new(titles_first: bool) -> Self {
        Self { printed: HashMap::new(), latest: None, titles_first }
    }

    pub fn has_found_a_log(&self) -> bool {
        !self.printed.is_empty()
    }

    pub fn print_new_lines(&mut self, log: &Log) -> Result<()> {
        let start = self.printed.get(&log.path).copied().unwrap_or(0);
        let lines = match whole_lines_from(&log.path, start) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            read => read.with_context(|| format!("cannot read {}", log.path.display()))?,
        };
        self.printed.insert(log.path.clone(), start + lines.len() as u64);
        if lines.is_empty() {
            return Ok(());
        }
        let title = match self.latest.replace(log.path.clone()) {
            Some(latest) if latest != log.path => format!("\n==> {} <==\n", log.title),
            None if self.titles_first => format!("==> {} <==\n", log.title),
            Some(_) | None => String::new(),
        };
        let text = printable(&(title + &String::from_utf8_lossy(&lines)));
        Ok(io::stdout().write_all(text.as_bytes()).map_err(Unwritten)?)
    }
}

/// A line that is being written is left for the next look, so that no character is split.
fn whole_lines_from(path: &Path, start: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1));
    Ok(bytes)
}
