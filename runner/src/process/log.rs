//! The log of one attempt.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::rc::Rc;

use anyhow::Context;

use crate::text::sanitized;

const MAX_BYTES: usize = 32 << 20;
const FULL: &str = "\n[the log is full]\n";
/// This much is read past the cap, so that a key at the cut is still known.
const LONGEST_KEY: usize = 4 << 10;
/// Source code may hold a key's first line and never its last.
const MAX_KEY_LINES: u32 = 128;
const PRIVATE_KEY: &str = "PRIVATE KEY";

/// The default log keeps nothing. A clone is the same log.
#[derive(Default, Clone)]
pub struct AttemptLog {
    file: Option<Rc<File>>,
    written: Rc<Cell<usize>>,
    /// How many more lines may belong to a private key.
    key_lines_left: Rc<Cell<u32>>,
}

impl AttemptLog {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        let file = file.with_context(|| format!("cannot open the log {}", path.display()))?;
        Ok(Self { file: Some(Rc::new(file)), ..Self::default() })
    }

    pub fn write(&self, text: &str) {
        let Some(mut file) = self.file.as_deref() else { return };
        if self.written.get() >= MAX_BYTES {
            return;
        }
        let room = MAX_BYTES - self.written.get();
        // Spelling out control characters makes text longer, so it is cut before that and after.
        let head = &text[..text.floor_char_boundary(room + LONGEST_KEY)];
        let mut text = sanitized(&self.without_private_keys(head)).into_owned();
        if !text.ends_with('\n') {
            text.push('\n');
        }
        let is_full = text.len() + FULL.len() > room || head.len() > room;
        if is_full {
            text.truncate(text.floor_char_boundary(room.saturating_sub(FULL.len())));
            text.push_str(FULL);
        }
        self.written.set(if is_full { MAX_BYTES } else { self.written.get() + text.len() });
        // A full disk must not fail the step.
        _ = file.write_all(text.as_bytes());
    }

    /// A command's output comes in pieces, so redaction may not see the whole of a private key.
    fn without_private_keys<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.key_lines_left.get() == 0 && !text.contains(PRIVATE_KEY) {
            return Cow::Borrowed(text);
        }
        let mut kept = String::new();
        for line in text.lines() {
            kept.push_str(if self.is_in_key(line) { "[redacted]" } else { line });
            kept.push('\n');
        }
        Cow::Owned(kept)
    }

    fn is_in_key(&self, line: &str) -> bool {
        let is_edge = |word| line.contains(word) && line.contains(PRIVATE_KEY);
        let left = if is_edge("-----BEGIN") { MAX_KEY_LINES } else { self.key_lines_left.get() };
        self.key_lines_left.set(if is_edge("-----END") { 0 } else { left.saturating_sub(1) });
        left > 0
    }
}
