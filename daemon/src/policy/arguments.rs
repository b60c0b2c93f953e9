//! The arguments of a slash command: free text with flags anywhere in it, outside quotes.

/// The flags by which orchd's commands start work. A command that cannot apply one refuses it,
/// since the user would take it for applied. Any other word with dashes is part of the task.
const ORCHD_FLAGS: [&str; 26] = [
    "--allow-tool",
    "--base",
    "--budget",
    "--budget-seconds",
    "--budget-spawns",
    "--budget-tokens",
    "--budget-usd",
    "--detach",
    "--dry-run",
    "--from",
    "--jobs",
    "--mark-complete",
    "--max",
    "--max-seconds",
    "--max-spawns",
    "--model",
    "--permission-mode",
    "--promise",
    "--queue",
    "--resume",
    "--skip-cleanup",
    "--stub",
    "--until",
    "--var",
    "--wait",
    "--worktree",
];
const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”')];
const IF_IN_TASK: &str = "If it is part of the task, put the task in quotes";

/// What follows a flag.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Nothing,
    Word,
    /// A quoted text, or all the words up to the next flag.
    Phrase,
    /// `KEY=VALUE`. Only such a flag may be given several times.
    Assignment,
}

pub type Flag = (&'static str, Takes);

#[derive(Debug, Default, PartialEq)]
pub struct Arguments {
    /// Everything else, as it was typed.
    pub text: String,
    flags: Vec<(&'static str, String)>,
    /// The first word of the text that was meant as a flag, and is none of this command's.
    stray_flag: Option<String>,
}

/// The length of the quotation that `text` starts with. A quote that nothing closes, as in `'tis`, starts none.
fn quotation_length(text: &str) -> Option<usize> {
    let (opening, closing) = QUOTES.into_iter().find(|(opening, _)| text.starts_with(*opening))?;
    let (mut depth, mut previous) = (1, opening);
    let mut characters = text.char_indices().skip(1).peekable();
    while let Some((at, character)) = characters.next() {
        let next = characters.peek().map_or(' ', |&(_, next)| next);
        let starts_word = previous.is_whitespace() && !next.is_whitespace();
        let starts_value = matches!(previous, '=' | '(') && next.is_alphanumeric();
        if character == opening && (starts_word || starts_value) {
            depth += 1;
        } else if character == closing && previous != '\\' && !next.is_alphanumeric() {
            depth -= 1;
            if depth == 0 {
                return Some(at + character.len_utf8());
            }
        }
        previous = character;
    }
    None
}

/// Splits off the next word. A quotation that starts it, or follows `=` or `(` in it, belongs to it whole.
fn next_word(input: &str) -> (&str, &str) {
    let (mut end, mut may_quote) = (0, true);
    while let Some(character) = input[end..].chars().next().filter(|character| !character.is_whitespace()) {
        let quoted = if may_quote { quotation_length(&input[end..]) } else { None };
        end += quoted.unwrap_or(character.len_utf8());
        may_quote = matches!(character, '=' | '(');
    }
    input.split_at(end)
}

/// The text without its quotes, if it is one quotation.
pub fn unquoted(text: &str) -> &str {
    if quotation_length(text) != Some(text.len()) {
        return text;
    }
    let mut inner = text.chars();
    inner.next();
    inner.next_back();
    inner.as_str()
}

fn flag_name(text: &str) -> &str {
    text.split(|character: char| character == '=' || character.is_whitespace()).next().unwrap_or_default()
}

fn flag_at(text: &str, known: &[Flag]) -> Option<Flag> {
    known.iter().copied().find(|(flag, _)| *flag == flag_name(text))
}

/// One of orchd's flags, or one of this command's with a slip of the finger.
fn is_meant_as_flag(name: &str, known: &[Flag]) -> bool {
    let is_slip = |(flag, _): &Flag| strsim::osa_distance(flag, &name.to_lowercase()) <= 1;
    name.starts_with("--") && (ORCHD_FLAGS.contains(&name) || known.iter().any(is_slip))
}

/// Splits a flag's value from what follows it.
fn split_value<'a>(start: &'a str, takes: Takes, known: &[Flag]) -> (&'a str, &'a str) {
    let is_one_word = match takes {
        Takes::Nothing => return ("", start),
        Takes::Word | Takes::Assignment => true,
        Takes::Phrase => quotation_length(start.trim_start()).is_some(),
    };
    let mut rest = start;
    while !rest.trim_start().is_empty() && flag_at(rest.trim_start(), known).is_none() {
        rest = next_word(rest.trim_start()).1;
        if is_one_word {
            break;
        }
    }
    (unquoted(start[..start.len() - rest.len()].trim()), rest)
}

impl Arguments {
    pub fn parse(input: &str, known: &[Flag]) -> Result<Self, String> {
        let (mut arguments, mut rest) = (Self::default(), input);
        while !rest.trim_start().is_empty() {
            let ahead = rest.trim_start();
            if let Some((flag, takes)) = flag_at(ahead, known) {
                let after_flag = &ahead[flag.len()..];
                let (value, after) =
                    split_value(after_flag.strip_prefix('=').unwrap_or(after_flag), takes, known);
                arguments.add(flag, takes, value)?;
                rest = after;
                continue;
            }
            let (word, after) = next_word(ahead);
            if arguments.stray_flag.is_none() && is_meant_as_flag(flag_name(word), known) {
                arguments.stray_flag = Some(flag_name(word).to_owned());
            }
            arguments.text += &rest[..rest.len() - after.len()];
            rest = after;
        }
        arguments.text = unquoted(arguments.text.trim()).to_owned();
        Ok(arguments)
    }

    fn add(&mut self, flag: &'static str, takes: Takes, value: &str) -> Result<(), String> {
        if takes != Takes::Nothing && value.trim().is_empty() {
            return Err(format!("{flag} needs a value"));
        }
        if takes == Takes::Assignment && value.split_once('=').is_none_or(|(key, _)| key.trim().is_empty()) {
            return Err(format!("{flag} needs KEY=VALUE, not `{value}`. {IF_IN_TASK}"));
        }
        if takes != Takes::Assignment && self.flag(flag).is_some() {
            return Err(format!("{flag} is given twice. {IF_IN_TASK}"));
        }
        self.flags.push((flag, value.to_owned()));
        Ok(())
    }

    /// Fails if the text holds a word that was meant as a flag. `usage` says what the command does take.
    pub fn refuse_stray_flag(&self, usage: &str) -> Result<(), String> {
        let Some(flag) = &self.stray_flag else { return Ok(()) };
        let why = if flag == "--budget-usd" { ", since a conversation's dollars are not known" } else { "" };
        Err(format!("{flag} cannot apply here{why}. {IF_IN_TASK}. The usage is {usage}"))
    }

    pub fn flag(&self, name: &str) -> Option<&str> {
        self.flags.iter().find(|(flag, _)| *flag == name).map(|(_, value)| value.as_str())
    }

    /// The key and the value of each use of the flag.
    pub fn assignments(&self, name: &str) -> Vec<(&str, &str)> {
        let given = self.flags.iter().filter(|(flag, _)| *flag == name);
        let pairs = given.filter_map(|(_, assignment)| assignment.split_once('='));
        pairs.map(|(key, value)| (key.trim(), unquoted(value))).collect()
    }

    /// A count above zero, written as `20000`, `20,000` or `20k`, under any of a flag's names.
    pub fn count<T: TryFrom<u64>>(&self, names: &[&str]) -> Result<Option<T>, String> {
        let mut given = self.flags.iter().filter(|(flag, _)| names.contains(flag));
        let Some((name, written)) = given.next() else { return Ok(None) };
        if let Some((other, _)) = given.next() {
            return Err(format!("{name} and {other} mean the same, so give only one"));
        }
        let count = whole_number(written).filter(|&count| count > 0).and_then(|count| count.try_into().ok());
        count
            .map(Some)
            .ok_or_else(|| format!("{name} needs a whole number above 0, not `{written}`. {IF_IN_TASK}"))
    }
}

/// Reads `200000`, `200,000` or `200k`.
pub fn whole_number(written: &str) -> Option<u64> {
    let digits = written.to_lowercase().replace([',', '_'], "");
    [("k", 1_000), ("m", 1_000_000), ("", 1)]
        .into_iter()
        .find_map(|(suffix, scale)| digits.strip_suffix(suffix)?.parse::<u64>().ok()?.checked_mul(scale))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::policy::seeded;

    const FLAGS: [Flag; 4] = [
        ("--max", Takes::Word),
        ("--until", Takes::Phrase),
        ("--resume", Takes::Nothing),
        ("--var", Takes::Assignment),
    ];

    #[test]
    fn flags_are_taken_out_and_the_task_is_kept_as_typed() {
        let cases = [
            ("fix it --max 5", "fix it", Some("5"), None),
            ("--max=5 don't  break\n--verbose", "don't  break\n--verbose", Some("5"), None),
            (
                "fix --until cargo test --jobs 2 -- a --max 2",
                "fix",
                Some("2"),
                Some("cargo test --jobs 2 -- a"),
            ),
            ("--until \"pytest -k 'a b'\" fix it", "fix it", None, Some("pytest -k 'a b'")),
            ("--until \"pytest -k \"a b\"\" fix it", "fix it", None, Some("pytest -k \"a b\"")),
            ("\"add a --max flag\" --max 3", "add a --max flag", Some("3"), None),
            ("name it \"Keep\". --until \"make check\"", "name it \"Keep\".", None, Some("make check")),
            ("'tis the users' list --max 2", "'tis the users' list", Some("2"), None),
            ("fix 'em --until='make check'", "fix 'em", None, Some("make check")),
            ("mend `log --max 3` --until “make all”", "mend `log --max 3`", None, Some("make all")),
            ("fix it -- fast --max 2", "fix it -- fast", Some("2"), None),
        ];
        for (input, text, max, until) in cases {
            let parsed = Arguments::parse(input, &FLAGS).unwrap();
            assert_eq!(
                (parsed.text.as_str(), parsed.flag("--max"), parsed.flag("--until"), &parsed.stray_flag),
                (text, max, until, &None),
                "{input}"
            );
        }
        let parsed = Arguments::parse("go --var a=\"x y\" --var 'b=1=2' --var=c=", &FLAGS).unwrap();
        assert_eq!(parsed.assignments("--var"), [("a", "x y"), ("b", "1=2"), ("c", "")]);
    }

    #[test]
    fn a_flag_that_cannot_apply_is_refused() {
        for input in ["fix --until", "a --max 1 --max 2", "a --var b", "a --untill make", "a --worktree"] {
            let result = Arguments::parse(input, &FLAGS).and_then(|parsed| parsed.refuse_stray_flag(""));
            assert!(result.is_err(), "{input}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_task_survives_a_flag_on_either_side(task in "[a-zé]([a-z é\n=]{0,20}[a-z])?", max in 1..999u32, first: bool) {
            let input = if first { format!("--max {max} {task}") } else { format!("{task} --max={max}") };
            let parsed = Arguments::parse(&input, &FLAGS).unwrap();
            prop_assert_eq!((parsed.count(&["--max"]), parsed.text), (Ok(Some(max)), task));
        }

        #[test]
        fn quoted_words_in_a_task_never_swallow_a_flag(task in "do( (a|\"b c\"|'d'|it's|`e f`)[.,:]?){0,6}") {
            let parsed = Arguments::parse(&format!("{task} --until \"make 'it'\""), &FLAGS).unwrap();
            prop_assert_eq!((parsed.text.as_str(), parsed.flag("--until")), (task.as_str(), Some("make 'it'")));
        }

        #[test]
        fn any_input_is_parsed_or_refused_with_its_flag(input in "(--max|--until|--var|--|[\"'“” =aé\n]){0,14}") {
            if let Err(refusal) = Arguments::parse(&input, &FLAGS) {
                prop_assert!(refusal.starts_with("--"));
            }
        }
    }
}
