//! Small values as people read them.

use std::fmt::Display;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use orchd_proto::rpc::Problem;

/// In the local time zone.
pub fn time(time: Timestamp) -> String {
    time.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

pub fn duration(milliseconds: u64) -> String {
    if milliseconds < 1000 {
        return format!("{milliseconds}ms");
    }
    format!("{:#}", SignedDuration::from_secs((milliseconds / 1000) as i64))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Rounded down, so that 100% means all, and a rate under its target never looks level with it.
pub fn percent(rate: f64) -> String {
    format!("{}%", (rate * 10.0 + 1e-9).floor() / 10.0)
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// So that most lists of facts line up with each other.
const LEAST_LABEL_WIDTH: usize = 11;

/// A `name: value` line for each fact that has a value.
pub fn facts<const N: usize>(facts: [(&str, Option<String>); N]) -> String {
    let known = facts.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let known: Vec<_> = known.filter(|(_, value)| !value.is_empty()).collect();
    let width = known.iter().map(|(name, _)| name.len() + ": ".len()).fold(LEAST_LABEL_WIDTH, usize::max);
    let next_line = format!("\n{}", " ".repeat(width));
    let lines = known.iter().map(|(name, value)| {
        format!("{:<width$}{}", format!("{name}:"), value.trim_end().replace('\n', &next_line))
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// The parts that are not empty, with a blank line between them.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Empty when there are none.
pub fn problems(problems: &[Problem]) -> String {
    if problems.is_empty() {
        return String::new();
    }
    let lines: Vec<_> = problems.iter().map(Problem::to_string).collect();
    format!("{}:\n{}", count(problems.len(), "problem"), lines.join("\n"))
}
