//! Colour and short figures for the terminal.

use std::fmt::Display;
use std::io::{self, Write};

use console::{Style, Term};

use crate::output::{Unwritten, printable};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const GOOD: Style = Style::new().green();
pub const BUSY: Style = Style::new().cyan();
pub const WARN: Style = Style::new().yellow();
pub const BAD: Style = Style::new().red();

/// One line of styled text. Whatever is added is made printable first, so the only escape
/// sequences in it are those of the styles.
#[derive(Default)]
pub struct Line(String);

impl Line {
    pub fn of(style: Style, text: impl Display) -> Self {
        Self::default().and(style, text)
    }

    pub fn and(mut self, style: Style, text: impl Display) -> Self {
        let text = printable(&text.to_string()).replace(['\n', '\t'], " ");
        self.0 += &style.apply_to(text).to_string();
        self
    }

    pub fn then(mut self, more: Self) -> Self {
        self.0 += &more.0;
        self
    }

    pub fn pad(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.and(PLAIN, " ".repeat(missing))
    }

    pub fn cut(self, width: usize) -> Self {
        if self.width() <= width {
            self
        } else {
            Self(console::truncate_str(&self.0, width, "…").into_owned())
        }
    }

    pub fn width(&self) -> usize {
        console::measure_text_width(&self.0)
    }

    pub fn print(&self) -> anyhow::Result<()> {
        Ok(writeln!(io::stdout(), "{}", self.0.trim_end()).map_err(Unwritten)?)
    }
}

/// The terminal's width. Claude Code gives its status line a pipe, and `COLUMNS`.
pub fn columns() -> usize {
    let stated = || std::env::var("COLUMNS").ok()?.parse().ok();
    Term::stdout().size_checked().map(|(_, columns)| columns.into()).or_else(stated).unwrap_or(100).max(20)
}

/// The sign and colour for the status of an agent, a run, a step or a loop.
pub fn sign(status: impl Display) -> (&'static str, Style) {
    match status.to_string().as_str() {
        "completed" | "done" => ("✓", GOOD),
        "running" | "requested" => ("●", BUSY),
        "failed" | "denied" | "interrupted" => ("✗", BAD),
        "pending" | "ready" | "cancelled" | "skipped" => ("○", DIM),
        _ => ("◆", WARN),
    }
}

pub fn tokens(count: u64) -> String {
    match count {
        0..1_000 => count.to_string(),
        1_000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_change_unit_at_their_limits() {
        assert_eq!([999, 1_000, 999_949, 999_950].map(tokens), ["999", "1.0k", "999.9k", "1.0M"]);
    }
}
