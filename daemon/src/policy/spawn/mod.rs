//! Decides whether a request should be delegated, from what its clauses ask for.

mod patterns;
mod prose;
pub mod task;
mod words;

use super::paths::BadPattern;
use patterns::{DEFAULTS, Patterns};
use prose::Prose;
use words::WORDS;

/// This many mentioned files are work for a subagent.
const MANY_FILES: usize = 4;
const FEW_WORDS: usize = 3;
/// A question of no more words, such as "did the tests pass?", asks how things stand.
const BRIEF_QUESTION: usize = 4;
/// With one of these, a question about one file reaches beyond it.
const BEYOND_ONE_FILE: [&str; 4] = ["how", "analyze", "analyse", "explore"];

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub should_spawn: bool,
    /// Whether it asks for reading and searching, and not for an action.
    pub explores: bool,
    pub reason: String,
    pub confidence: f64,
    pub mentioned_files: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct SpawnRules {
    spawn: Patterns,
    no_spawn: Patterns,
}

/// The rule that decides, with the words that invoked it.
enum Rule<'a> {
    Sprint,
    NoSpawnPattern(&'a str),
    OneFile,
    Exploration(&'a str),
    WideChange(&'a str),
    ManyFiles,
    Otherwise,
}

impl SpawnRules {
    pub fn new(spawn: &[String], no_spawn: &[String]) -> Result<Self, BadPattern> {
        Ok(Self {
            spawn: Patterns::new(spawn, &DEFAULTS.spawn_patterns)?,
            no_spawn: Patterns::new(no_spawn, &DEFAULTS.no_spawn_patterns)?,
        })
    }

    pub fn decide(&self, query: &str, sprint: bool) -> Verdict {
        let prose = Prose::of(query);
        let clauses = prose.clauses();
        let rule = if sprint { Rule::Sprint } else { self.rule(&prose, &clauses) };
        let explores = matches!(rule, Rule::Exploration(_));
        let (should_spawn, confidence, reason) = match rule {
            Rule::Sprint => (true, 0.85, "Sprint mode is on".into()),
            Rule::NoSpawnPattern(words) => (false, 0.75, format!("A direct action (\"{words}\")")),
            Rule::OneFile => (false, 0.70, "A single file is mentioned".into()),
            Rule::Exploration(words) => (true, 0.80, format!("A request for exploration (\"{words}\")")),
            Rule::WideChange(words) => (true, 0.75, format!("A change across the project (\"{words}\")")),
            Rule::ManyFiles => (true, 0.75, format!("{} files are mentioned", prose.files.len())),
            Rule::Otherwise => (false, 0.50, "Nothing in the request calls for a subagent".into()),
        };
        Verdict { should_spawn, explores, reason, confidence, mentioned_files: prose.files }
    }

    fn rule<'a>(&self, prose: &'a Prose, clauses: &'a [String]) -> Rule<'a> {
        if let Some(words) = self.no_spawn.added_within(&prose.with_names) {
            return Rule::NoSpawnPattern(words);
        }
        if let Some(words) = self.spawn.added_within(&prose.with_names) {
            return Rule::Exploration(words);
        }
        let all = || clauses.iter().map(String::as_str);
        let asked = || all().filter(|it| WORDS.negations.opening(it).is_none() && !is_remark(it));
        let about_project = all().any(|it| WORDS.project.within(it).or_else(|| breadth(it)).is_some());
        let one_file = prose.files.len() == 1
            && !all().any(|clause| {
                clause.split(' ').any(|word| BEYOND_ONE_FILE.contains(&word)) || breadth(clause).is_some()
            });
        let need = || all().filter(|clause| !self.is_action(clause)).find_map(|it| WORDS.needs.within(it));
        let exploration = asked().find_map(|clause| self.exploration(clause, about_project)).or_else(need);
        if let Some(words) = exploration.filter(|_| !one_file) {
            return Rule::Exploration(words);
        }
        if let Some(words) = asked().find_map(wide_change).filter(|_| prose.files.len() != 1) {
            return Rule::WideChange(words);
        }
        let many_files = prose.files.len() >= MANY_FILES;
        let no_spawn = &self.no_spawn.kept;
        // A no-spawn word inside a clause is too weak to outweigh a list of files.
        match asked().find_map(|it| if many_files { no_spawn.opening(it) } else { no_spawn.within(it) }) {
            Some(words) => Rule::NoSpawnPattern(words),
            None if one_file => Rule::OneFile,
            None if many_files => Rule::ManyFiles,
            None => Rule::Otherwise,
        }
    }

    fn is_action(&self, clause: &str) -> bool {
        WORDS.actions.opening(clause).or_else(|| self.no_spawn.kept.opening(clause)).is_some()
    }

    /// The words with which a clause asks for reading and searching.
    fn exploration<'a>(&self, clause: &'a str, about_project: bool) -> Option<&'a str> {
        let pattern = self.spawn.kept.within(clause);
        if self.is_action(clause) || pattern.is_none() && self.spawn.removed.within(clause).is_some() {
            return None;
        }
        let question = WORDS.questions.opening(clause);
        if question.is_none() && self.spawn.kept.opens_nearly(clause) {
            return clause.split(' ').next();
        }
        if let Some(words) = WORDS.studies.opening(clause) {
            return Some(words);
        }
        // "Why?" and "plan b" lean on the conversation, which a subagent does not have.
        let length = clause.split(' ').count();
        if pattern.is_none() && !about_project && length < FEW_WORDS {
            return None;
        }
        if let Some(words) = WORDS.investigations.opening(clause) {
            return pattern.or(Some(words));
        }
        let general = WORDS.general.within(clause).is_some() && breadth(clause).is_none()
            || WORDS.technologies.within(clause).is_some() && !about_project;
        if general {
            return None;
        }
        let inquiry = WORDS.inquiries.opening(clause);
        let weighty_question = question.filter(|_| pattern.is_some() || length > BRIEF_QUESTION);
        if about_project && let Some(words) = weighty_question.or(inquiry) {
            return pattern.or(Some(words));
        }
        // "What is the" opens a question about anything at all.
        let pattern = pattern.filter(|words| !words.starts_with("what") || clause.contains("architecture"));
        let embedded = inquiry.filter(|words| {
            let rest = clause[words.len()..].trim();
            rest.starts_with("how ") && !rest.starts_with("how to ")
                || WORDS.searching_questions.opening(rest).is_some()
        });
        pattern.or(WORDS.searching_questions.opening(clause)).or(embedded)
    }
}

/// Whether a clause states something, though it may start with a word that can ask: "port should be 80".
fn is_remark(clause: &str) -> bool {
    let mut verbs = clause
        .split(' ')
        .take(4)
        .enumerate()
        .filter(|(_, word)| WORDS.questions.has(word) || WORDS.remarks.has(word));
    let asks =
        || ["if", "whether", "that"].iter().any(|it| clause.split(' ').take(4).any(|word| word == *it));
    verbs.next().is_some_and(|(at, word)| at > 0 && WORDS.remarks.has(word))
        && !asks()
        && WORDS.searching_questions.opening(clause).is_none()
}

/// The words by which a clause covers much of the project.
fn breadth(clause: &str) -> Option<&str> {
    WORDS.breadth.within(clause).or_else(|| WORDS.project.within(clause).and(WORDS.quantities.within(clause)))
}

fn wide_change(clause: &str) -> Option<&str> {
    WORDS.actions.opening(clause).filter(|verb| !WORDS.mechanical.has(verb))?;
    breadth(clause).or(WORDS.undertakings.opening(clause))
}

#[cfg(test)]
mod tests;
