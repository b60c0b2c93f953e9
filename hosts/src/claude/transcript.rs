//! Reads the transcripts that Claude Code keeps of a conversation and its subagents, and its commands' output.
//!
//! None of these files is documented, so whatever cannot be read counts as unknown.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use orchd_proto::event::OutputFile;
use serde::Deserialize;

const MAX_META_BYTES: u64 = 64 << 10;
/// Enough of a transcript's end to hold its last reply.
const TAIL_BYTES: u64 = 256 << 10;
const MAX_ROUND_BYTES: u64 = 32 << 20;

/// The call that started an agent. `transcript` is the conversation's.
pub fn call_of_agent(transcript: &Path, agent_id: &str) -> Option<String> {
    if agent_id.contains('/') {
        return None;
    }
    let path = transcript.with_extension("").join(format!("subagents/agent-{agent_id}.meta.json"));
    let meta: serde_json::Value = serde_json::from_slice(&read_from(&path, 0, MAX_META_BYTES)?).ok()?;
    meta["toolUseId"].as_str().map(str::to_owned)
}

/// The last `max_bytes` that a command printed into the host's file.
pub fn command_output(file: &Path, max_bytes: u64) -> Option<OutputFile> {
    if !file.is_file() {
        return None;
    }
    let size = length(file);
    let offset = size.saturating_sub(max_bytes);
    let bytes = if size == 0 { Vec::new() } else { read_from(file, offset, max_bytes)? };
    let all = String::from_utf8_lossy(&bytes);
    let all = all.trim_end();
    let (printed, last_line) = all.rsplit_once('\n').unwrap_or(("", all));
    let noted = last_line.strip_prefix("[exited with code ").and_then(|rest| rest.strip_suffix(']'));
    let exit_code = noted.and_then(|code| code.parse().ok());
    let text = if exit_code.is_some() { printed.trim_end() } else { all };
    Some(OutputFile { text: text.to_owned(), is_whole: offset == 0, exit_code })
}

#[derive(Deserialize)]
struct Entry {
    message: Reply,
}

#[derive(Deserialize)]
struct Reply {
    id: String,
    usage: Usage,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Usage {
    input_tokens: u32,
    cache_creation_input_tokens: u32,
    cache_read_input_tokens: u32,
    output_tokens: u32,
}

impl Usage {
    fn uncached(&self) -> u64 {
        [self.input_tokens, self.cache_creation_input_tokens, self.output_tokens].map(u64::from).iter().sum()
    }
}

pub fn length(transcript: &Path) -> u64 {
    fs::metadata(transcript).ok().filter(|file| file.is_file()).map_or(0, |file| file.len())
}

/// At most `max_bytes` of a regular file from `offset` on, if it has any there.
fn read_from(path: &Path, offset: u64, max_bytes: u64) -> Option<Vec<u8>> {
    let available = length(path).saturating_sub(offset);
    if available == 0 {
        return None;
    }
    let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(offset)).ok()?;
    file.take(available.min(max_bytes)).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The replies in the whole lines from `offset` on, and the offset after those lines.
fn replies(transcript: &Path, offset: u64) -> Option<(Vec<Reply>, u64)> {
    let bytes = read_from(transcript, offset, MAX_ROUND_BYTES)?;
    let whole = &bytes[..=bytes.iter().rposition(|&byte| byte == b'\n')?];
    let entries =
        whole.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok());
    Some((entries.map(|entry| entry.message).collect(), offset + whole.len() as u64))
}

/// An agent's tokens as the host counts them: all of its last request and reply.
pub fn agent_tokens(transcript: &Path) -> Option<u64> {
    let (mut replies, _) = replies(transcript, length(transcript).saturating_sub(TAIL_BYTES))?;
    replies.pop().map(|last| last.usage.uncached() + u64::from(last.usage.cache_read_input_tokens))
}

/// The tokens spent since `offset`, without cache reads, and the offset to go on from.
pub fn tokens_since(transcript: &Path, offset: u64) -> (u64, u64) {
    let (replies, end) = replies(transcript, offset).unwrap_or((Vec::new(), offset));
    // One reply takes a line for each of its blocks.
    let by_reply: HashMap<_, _> =
        replies.into_iter().map(|reply| (reply.id, reply.usage.uncached())).collect();
    (by_reply.values().sum(), end)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::seeded;

    proptest! {
        #![proptest_config(seeded(32))]

        #[test]
        fn a_transcript_counts_the_same_wherever_a_read_cuts_it(tokens in prop::collection::vec(0..999u64, 1..6), cut: prop::sample::Index) {
            let line = |(id, tokens): (usize, &u64)| format!("not a reply é\n{}\n", json!({"message": {"id": id.to_string(), "usage": {"output_tokens": tokens}}}));
            let text: String = tokens.iter().enumerate().map(line).collect();
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, &text.as_bytes()[..cut.index(text.len())]).unwrap();
            let (early, offset) = tokens_since(file.path(), 0);
            fs::write(&file, &text).unwrap();
            prop_assert_eq!(early + tokens_since(file.path(), offset).0, tokens.iter().sum::<u64>());
        }
    }
}
