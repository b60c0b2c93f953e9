//! The flags that `orchd run` and `orchd resume` share.

use std::num::NonZeroUsize;
use std::path::Path;

use orchd_proto::host::Host;
use orchd_proto::pipeline::Budget;
use orchd_runner::{DriveRequest, Options, Stub};

use crate::output::printable;

#[derive(clap::Args, Clone)]
pub struct DriveFlags {
    /// Steps to work on at once [default: runs.jobs]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The coding agent of steps that name none: claude or codex [default: runs.host]
    #[arg(long)]
    host: Option<Host>,
    /// The model of every step, in place of its own
    #[arg(long)]
    model: Option<String>,
    /// Claude Code's permission mode [default: runs.permission_mode]
    #[arg(long, value_name = "MODE")]
    permission_mode: Option<String>,
    /// A tool that every step may use without asking, such as 'Bash(cargo test:*)'
    #[arg(long = "allow-tool", value_name = "RULE")]
    allowed_tools: Vec<String>,
    /// Keep the worktree after a success
    #[arg(long)]
    skip_cleanup: bool,
    /// A value that templates see as `vars.KEY`
    #[arg(long = "var", value_name = "KEY=VALUE", value_parser = assignment)]
    vars: Vec<(String, String)>,
    /// Pause the run once it has used this many tokens, such as 200000 or 200k
    #[arg(long, value_name = "N", value_parser = tokens)]
    budget_tokens: Option<u64>,
    /// Pause the run once it has started this many agents
    #[arg(long, value_name = "N")]
    budget_spawns: Option<u32>,
    /// Pause the run once it has worked for this long
    #[arg(long, value_name = "N")]
    budget_seconds: Option<u64>,
    /// Pause the run once it has cost this many dollars
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    budget_usd: Option<f64>,
    /// Ask no model, and take each step's answers from this YAML file
    #[arg(long, value_name = "FILE", value_parser = stub)]
    stub: Option<Stub>,
    /// Work in the background, and return once the run is under way
    #[arg(long)]
    detach: bool,
    /// Sleep through a usage limit until it resets
    #[arg(long)]
    wait: bool,
    /// Make the checks, and leave the work to `orchd work`
    #[arg(long, conflicts_with = "detach")]
    pub queue: bool,
}

impl DriveFlags {
    pub fn into_request(self) -> DriveRequest {
        DriveRequest {
            options: Options {
                jobs: self.jobs,
                host: self.host,
                model: self.model,
                permission_mode: self.permission_mode,
                allowed_tools: self.allowed_tools,
                skip_cleanup: self.skip_cleanup,
                stub: self.stub,
                wait: self.wait,
                queue: self.queue,
                ..Options::default()
            },
            vars: self.vars.into_iter().map(|(key, value)| (key, value.into())).collect(),
            budget: Budget {
                tokens: self.budget_tokens,
                spawns: self.budget_spawns,
                seconds: self.budget_seconds,
                usd: self.budget_usd,
            },
            detach: self.detach,
        }
    }
}

fn tokens(written: &str) -> Result<u64, &'static str> {
    orchd_daemon::whole_number(written).ok_or("write a whole number, such as 200000 or 200k")
}

pub fn dollars(text: &str) -> Result<f64, String> {
    match text.trim_start_matches('$').parse::<f64>() {
        Ok(dollars) if dollars.is_finite() && dollars > 0.0 => Ok(dollars),
        Ok(_) | Err(_) => Err("write an amount above 0, such as 15 or 0.50".to_owned()),
    }
}

fn stub(path: &str) -> Result<Stub, String> {
    Stub::read(Path::new(path)).map_err(|error| printable(&format!("{error:#}")))
}

/// Parses `KEY=VALUE`.
pub fn assignment(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.to_owned())),
        _ => Err("write it as KEY=VALUE".to_owned()),
    }
}
