use std::env;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use orchd_hosts::claude::settings::ALLOW_RULES;
use orchd_proto::rpc::ProtocolGet;
use serde_json::{Value, json};

use crate::output;
use crate::setup::{self, Extras, Plan, Scope, ScopeFiles, binaries, files, plugin};

#[derive(clap::Args)]
pub struct Args {
    /// Use the project's shared settings, which you commit, instead of your private ones
    #[arg(long, conflicts_with = "user")]
    project: bool,
    /// Use your settings for all projects
    #[arg(long)]
    user: bool,
    /// Let the model call orchd's read-only MCP tools without asking
    #[arg(long)]
    allow_tools: bool,
    /// Do not register the MCP server, and remove it if it is registered
    #[arg(long, conflicts_with = "allow_tools")]
    no_mcp: bool,
    /// Keep the orchestration protocol in a marked block of CLAUDE.md
    #[arg(long)]
    claude_md: bool,
    /// List the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let scope = match (args.project, args.user) {
        (true, _) => Scope::Project,
        (_, true) => Scope::User,
        _ => Scope::Local,
    };
    let scope_files = ScopeFiles::here(scope)?;
    let on_offer = !args.no_mcp && !args.allow_tools && !tools_are_allowed(&scope_files)?;
    let allow_rules = args.allow_tools || (on_offer && !args.dry_run && user_allows_tools()?);
    let protocol = args.claude_md.then(|| protocol(&scope_files)).transpose()?;

    let mut plan = Plan::new(args.dry_run)?;
    setup::install(&mut plan, &scope_files, &Extras { mcp: !args.no_mcp, allow_rules, protocol })?;
    // The shared scope names no path.
    if scope != Scope::Project {
        plan.notes.extend(binaries::provide(args.dry_run)?);
    }
    let mut lines = plan.carry_out()?;
    if lines.is_empty() {
        lines.push(format!("orchd is already registered in {}.", scope_files.settings.display()));
    } else if !args.dry_run {
        lines.push("\norchd is registered. Start Claude Code anew; `orchd doctor` checks the set-up.".into());
    }
    lines.append(&mut plan.notes);
    if on_offer && !allow_rules {
        let command = scope.command("init");
        lines.push(format!(
            "To let the model call orchd's read-only tools without asking: {command} --allow-tools"
        ));
    }
    output::print(&lines.join("\n"))
}

fn tools_are_allowed(scope_files: &ScopeFiles) -> anyhow::Result<bool> {
    let Some(Value::Array(rules)) = files::read_json(&scope_files.settings)?.get(&ALLOW_RULES) else {
        return Ok(false);
    };
    Ok(plugin::allow_rules().all(|rule| rules.contains(&json!(rule))))
}

fn user_allows_tools() -> anyhow::Result<bool> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(false);
    }
    eprint!("Let the model call orchd's read-only tools without asking each time? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn protocol(scope_files: &ScopeFiles) -> anyhow::Result<String> {
    // The user's CLAUDE.md serves every project, so no project's settings may shape it.
    let cwd = if scope_files.scope == Scope::User { "/".into() } else { env::current_dir()? };
    Ok(orchd_client::connect()?.call(&ProtocolGet { cwd })?.text)
}
