use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::ensure;
use orchd_proto::home::Home;

use crate::output;
use crate::setup::{self, Ledger, Plan, Scope, ScopeFiles, purge};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: ScopeFlags,
    /// With --all: also delete orchd's folder, apart from worktrees that hold unsaved work
    #[arg(long, requires = "all", conflicts_with_all = ["local", "project", "user"])]
    purge: bool,
    /// List the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

/// By default, what you registered in this project goes.
#[derive(clap::Args)]
#[group(multiple = false)]
struct ScopeFlags {
    /// Only from this project's private settings
    #[arg(long)]
    local: bool,
    /// Only from this project's shared settings, whoever registered it there
    #[arg(long)]
    project: bool,
    /// From your settings for all projects
    #[arg(long)]
    user: bool,
    /// From every place where you ran `orchd init`
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let home = Home::from_env()?;
    if args.purge {
        purge::ensure_no_worker(&home)?;
    }
    let mut plan = Plan::new(args.dry_run)?;
    let (mut lines, mut failures) = (Vec::new(), Vec::new());
    for scope_files in args.scope.scopes(&plan.ledger)? {
        match plan.attempt(|plan| setup::remove(plan, &scope_files)) {
            Ok(changes) => lines.extend(changes),
            Err(error) => failures.push(format!("  {}: {error:#}", scope_files.root.display())),
        }
    }
    // Sites share some files.
    let mut seen = HashSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    if lines.is_empty() && failures.is_empty() && !args.purge {
        lines.push("Nothing to remove here.".into());
    }
    lines.append(&mut plan.notes);
    let remaining = plan.ledger.installs.iter().map(|install| &install.scope_files);
    let remaining: Vec<_> = remaining
        .map(|scope_files| {
            format!(
                "  {}",
                scope_files.gone_notice().unwrap_or_else(|| scope_files.settings.display().to_string())
            )
        })
        .collect();
    if !remaining.is_empty() && !args.scope.all {
        lines.push(format!("\n`orchd uninstall --all` also removes orchd from:\n{}", remaining.join("\n")));
    }
    // The record of the installs is still needed while one of them could not be removed.
    if args.purge && failures.is_empty() {
        lines.extend(purge::purge(&home, args.dry_run)?);
    }
    let printed = output::print(&lines.join("\n"));
    ensure!(
        failures.is_empty(),
        "orchd stays in these places; mend them, and run this again:\n{}",
        failures.join("\n")
    );
    printed
}

impl ScopeFlags {
    fn scopes(&self, ledger: &Ledger) -> anyhow::Result<Vec<ScopeFiles>> {
        let mut scopes: Vec<_> =
            ledger.installs.iter().filter(|_| self.all).map(|install| install.scope_files.clone()).collect();
        let unnamed = !(self.local || self.project || self.user);
        for scope in Scope::ALL {
            let scope_files = ScopeFiles::here(scope)?;
            let chosen = match scope {
                Scope::Local => self.local || unnamed,
                // A colleague's registration in the shared file is not this user's to undo by default.
                Scope::Project => {
                    !scope_files.is_home() && (self.project || (unnamed && ledger.has(&scope_files)))
                }
                Scope::User => self.user || self.all,
            };
            if chosen && scopes.iter().all(|listed| listed.settings != scope_files.settings) {
                scopes.push(scope_files);
            }
        }
        Ok(scopes)
    }
}
