//! Separates what the user says from what they quote or paste.

use super::words::WORDS;

/// A request stands before or after what was pasted, so only this much of each end is read.
const END_BYTES: usize = 4000;
/// Stands for quoted text, a file or a link.
const THING: &str = "_";

pub struct Prose {
    /// The user's own words, with their punctuation.
    pub text: String,
    /// The same, with files and links in place of `THING`.
    pub with_names: String,
    pub files: Vec<String>,
}

impl Prose {
    pub fn of(query: &str) -> Self {
        let mut prose = Self { text: String::new(), with_names: String::new(), files: Vec::new() };
        for line in ends(own_lines(query)).lines() {
            prose.read(line);
        }
        prose
    }

    fn read(&mut self, line: &str) {
        let mut rest = line.trim();
        while !rest.is_empty() {
            let quoted = quotation(rest);
            let piece = quoted.or(rest.split_whitespace().next()).unwrap_or(rest);
            rest = rest[piece.len()..].trim_start();
            let bare = piece.trim_end_matches(['.', ',', ';', ':', '?', '!', ')']);
            let file = file_in(bare);
            if let Some(file) = file.filter(|file| !self.files.iter().any(|known| known == file)) {
                self.files.push(file.to_owned());
            }
            let is_name = file.is_some() || bare.contains('/');
            if quoted.is_some() || is_name {
                self.text.extend([THING, &piece[bare.len()..], " "]);
            } else {
                self.text.extend([piece, " "]);
            }
            self.with_names.extend([if quoted.is_some() { THING } else { piece }, " "]);
        }
        self.text.push('\n');
        self.with_names.push('\n');
    }

    /// Each clause as lower-case words, starting at what it asks for.
    pub fn clauses(&self) -> Vec<String> {
        let mut clauses = vec![String::new()];
        for piece in self.text.to_lowercase().replace(['\'', '’'], "").split_inclusive([' ', '\n']) {
            let ends_clause = piece == "\n"
                || piece == "- "
                || piece.trim_end().ends_with(['.', ',', ';', ':', '?', '!', '—']);
            let words =
                piece.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
            if let Some(clause) = clauses.last_mut() {
                words.for_each(|word| clause.extend([word, " "]));
            }
            if ends_clause {
                clauses.push(String::new());
            }
        }
        let parts = clauses.iter().flat_map(|clause| requests(clause.trim_end()));
        parts.filter(|part| !part.is_empty()).map(str::to_owned).collect()
    }
}

/// Splits "run it and find out why" before its second request.
fn requests(clause: &str) -> Vec<&str> {
    let mut starts = vec![0];
    for (at, _) in clause.match_indices(' ') {
        let next = [" and ", " then ", " but "].iter().find_map(|joint| clause[at..].strip_prefix(joint));
        let asks =
            |next: &str| WORDS.investigations.opening(next).or(WORDS.inquiries.opening(next)).is_some();
        if next.is_some_and(asks) {
            starts.push(at + 1);
        }
    }
    starts.push(clause.len());
    starts.windows(2).map(|range| without_lead_ins(clause[range[0]..range[1]].trim_end())).collect()
}

pub fn without_lead_ins(mut clause: &str) -> &str {
    while let Some(lead_in) = WORDS.lead_ins.opening(clause) {
        if WORDS.negations.opening(clause).or(WORDS.needs.opening(clause)).is_some() {
            break;
        }
        clause = clause[lead_in.len()..].trim_start();
    }
    clause
}

/// The lines outside code fences that are not pasted output.
fn own_lines(query: &str) -> String {
    let mut own = String::new();
    for (number, part) in query.split("```").enumerate() {
        if number % 2 == 0 {
            part.lines().filter(|line| !is_pasted(line)).for_each(|line| own.extend([line, "\n"]));
        }
    }
    own
}

fn ends(mut text: String) -> String {
    if text.len() > 2 * END_BYTES {
        let middle = text.floor_char_boundary(END_BYTES)..text.floor_char_boundary(text.len() - END_BYTES);
        text.replace_range(middle, "\n");
    }
    text
}

fn is_pasted(line: &str) -> bool {
    let text = line.trim();
    let first = text.split_whitespace().next().unwrap_or_default();
    let is_item = matches!(first, "-" | "*") || first.trim_end_matches(['.', ')']).parse::<u8>().is_ok();
    let is_indented = (line.starts_with("  ") || line.starts_with('\t')) && !is_item;
    let is_stamp = first.contains([':', '-', '/'])
        && first.trim_start_matches('[').starts_with(|c: char| c.is_ascii_digit())
        && first.bytes().filter(u8::is_ascii_digit).count() >= 6;
    let is_level = |word: &str| {
        let levels =
            ["ERROR", "WARN", "WARNING", "INFO", "DEBUG", "TRACE", "FATAL", "FAIL", "FAILED", "ERR!"];
        levels.contains(&word.trim_matches(['[', ']', ':']))
    };
    let is_error = first.ends_with(':')
        && ["Error", "Exception", "error", "warning:", "fatal:", "panic:"]
            .iter()
            .any(|it| first.contains(it));
    let is_output = is_stamp || is_error || text.split_whitespace().take(4).any(is_level);
    // A question may follow an error on the same line.
    (is_output || is_indented) && !text.ends_with('?')
        || matches!(first, "$" | ">" | ">>>" | "-->" | "Traceback")
        || text.ends_with(['{', '}']) && !text.contains(": ")
}

/// The quotation that `text` starts with.
fn quotation(text: &str) -> Option<&str> {
    let inner = text.strip_prefix('(').unwrap_or(text);
    let open = inner.chars().next()?;
    let close = match open {
        '`' | '"' | '\'' => open,
        '“' => '”',
        '‘' => '’',
        _ => return None,
    };
    let from = text.len() - inner.len() + open.len_utf8();
    let mut ends = text[from..].match_indices(close).map(|(at, mark)| from + at + mark.len());
    ends.find(|&end| !text[end..].starts_with(char::is_alphanumeric)).map(|end| &text[..end])
}

fn file_in(word: &str) -> Option<&str> {
    let word = word.trim_matches(['`', '"', '\'', '“', '”', '(', '[', ']', '@', '*']);
    if word.contains("://") || word.contains([' ', '(', '=']) {
        return None;
    }
    // Without a line number, as in `main.rs:42`.
    let path = word.split([':', '#']).next()?;
    let name = path.rsplit('/').next()?.to_lowercase();
    let known = name.rsplit_once('.').is_some_and(|(_, extension)| WORDS.extensions.has(extension));
    (known && !WORDS.not_files.has(&path.to_lowercase()) || WORDS.bare_files.has(&name)).then_some(path)
}
