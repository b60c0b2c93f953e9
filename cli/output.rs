//! Printing. Text from users and models passes through here, so that it cannot drive the terminal.

use std::io::{self, Write};
use std::process::ExitCode;

use comfy_table::{ContentArrangement, Table, presets};
pub use orchd_runner::{one_line, printable};
use serde::Serialize;

/// The `--json` flag of every query.
#[derive(clap::Args, Clone, Copy)]
pub struct Format {
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Format {
    /// Prints `result` as JSON, or as the text that `render` makes of it.
    pub fn print<T: Serialize>(
        self,
        result: &T,
        render: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<ExitCode> {
        if self.json { print_json(result) } else { print(&render(result)) }
    }
}

pub fn print(text: &str) -> anyhow::Result<ExitCode> {
    writeln!(io::stdout(), "{}", printable(text.trim_end())).map_err(Unwritten)?;
    Ok(ExitCode::SUCCESS)
}

pub fn print_json(result: &impl Serialize) -> anyhow::Result<ExitCode> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(result)?).map_err(Unwritten)?;
    Ok(ExitCode::SUCCESS)
}

/// A failed write to standard output, told apart from one to the daemon's socket.
#[derive(Debug, thiserror::Error)]
#[error("cannot write the output: {0}")]
pub struct Unwritten(pub io::Error);

/// Whether the output was piped to a program that has read enough, as `head` does.
pub fn reader_left(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|Unwritten(cause)| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Aligned columns that wrap to the terminal's width.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    // A terminal that nobody has given a size, as under `script` or in a container, has no columns.
    if table.width() != Some(0) {
        table.set_content_arrangement(ContentArrangement::Dynamic);
    }
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}
