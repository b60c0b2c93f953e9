//! Whether orchd is registered, and whether the registrations still fit this binary.

use std::path::{Path, PathBuf};

use orchd_hosts::claude::settings::{self, HookEntry};
use orchd_hosts::claude::{NAME, registration};
use orchd_proto::home::Home;
use serde_json::Value;

use super::report::{Report, counted};
use super::sources::{Origin, Source};
use crate::setup::{Ledger, ScopeFiles, binaries, files, plugin};

/// Returns the handlers that run what this binary registers.
/// Only those may be probed: any other command could have come with a cloned project.
pub fn check<'s>(report: &mut Report, sources: &'s [Source], home: &Home) -> Vec<(&'s Source, Value)> {
    let with_entries = sources.iter().filter(|source| !our_entries(&source.hooks).is_empty());
    let (ignored, registered): (Vec<_>, Vec<_>) = with_entries.partition(|source| source.is_ignored);
    match (&registered[..], &ignored[..]) {
        ([], []) => report.fail("hooks", "orchd is not registered for this folder", "orchd init"),
        ([], [shared, ..]) => {
            let message = format!("in a subfolder, {NAME} ignores the hooks in {}", shared.file.display());
            report.fail(
                "hooks",
                message,
                format!("run `orchd init`, or start {NAME} at the top of the repository"),
            );
        }
        _ => {}
    }
    let mut working = Vec::new();
    for source in registered {
        match check_hooks(report, source) {
            Ok(handler) => working.extend(handler.map(|handler| (source, handler))),
            Err(error) => report.fail("hooks", format!("{error:#}"), "install orchd again"),
        }
        if let Origin::Settings(scope_files) = &source.origin
            && let Err(error) =
                check_server(report, scope_files).and_then(|()| check_commands(report, scope_files))
        {
            report.fail("hooks", format!("{error:#}"), "mend that file");
        }
    }
    match Ledger::load(home) {
        Ok(ledger) => check_elsewhere(report, &ledger, sources),
        Err(error) => report.warn("stale", format!("{error:#}"), "orchd init"),
    }
    working
}

fn our_entries(hooks: &Value) -> Vec<HookEntry<'_>> {
    settings::hook_entries(hooks)
        .into_iter()
        .filter(|entry| registration::is_our_hook(entry.handler))
        .collect()
}

/// The absolute path that an entry runs, if nothing is there.
fn missing_program(entry: &Value) -> Option<String> {
    let program = settings::program(entry)?;
    let is_plain = !settings::runs_in_shell(entry) || !program.contains(['$', '`']);
    let path = Path::new(&program);
    if is_plain && path.is_absolute() && !path.is_file() { Some(program) } else { None }
}

fn check_hooks(report: &mut Report, source: &Source) -> anyhow::Result<Option<Value>> {
    let (file, fix) = (source.file.display(), source.refresh());
    let ours = our_entries(&source.hooks);
    if let Some(gone) = ours.iter().find_map(|entry| missing_program(entry.handler)) {
        report.fail("hooks", format!("{file} runs {gone}, which is gone"), fix);
        return Ok(None);
    }
    let wanted = match &source.origin {
        Origin::Settings(scope_files) => plugin::events_for(scope_files.scope)?,
        Origin::Plugin(_) => plugin::events(),
    };
    let handler = registration::handler_in(&wanted);
    if let Some(other) = ours.iter().find(|entry| !runs_the_same(entry.handler, handler)) {
        let command = other.target().unwrap_or_default();
        report.warn(
            "hooks",
            format!(
                "{file} runs another orchd's hook or a hand-written one, which was not probed: {command}"
            ),
            fix,
        );
        return Ok(None);
    }
    let Some(registered) = ours.first().map(|entry| entry.handler) else { return Ok(None) };
    if let Some(program) = direct_program(registered).filter(|program| !binaries::lasts(program)) {
        report.warn("hooks", format!("{file} runs {}, which an upgrade may remove", program.display()), &fix);
    }
    let outdated = wanted.iter().filter(|(event, group)| {
        let entries: Vec<_> = ours.iter().filter(|entry| entry.event == *event).collect();
        !matches!(entries[..], [entry] if entry.has_matcher_of(group))
    });
    match outdated.map(|(event, _)| event.as_str()).collect::<Vec<_>>().join(", ").as_str() {
        "" => report.ok("hooks", format!("{} in {file}", counted(wanted.len(), "event"))),
        events => report.fail("hooks", format!("{file} has no single, current entry for {events}"), fix),
    }
    Ok(Some(registered.clone()))
}

/// Links and copies give one installation several paths.
fn runs_the_same(found: &Value, wanted: &Value) -> bool {
    settings::COMMAND_KEYS.into_iter().all(|key| found[key] == wanted[key])
        || (found["args"] == wanted["args"]
            && direct_program(found).is_some_and(|program| binaries::is_ours(&program, "orch-hook")))
}

/// What a handler runs without a shell.
fn direct_program(handler: &Value) -> Option<PathBuf> {
    settings::program(handler).filter(|_| !settings::runs_in_shell(handler)).map(PathBuf::from)
}

fn check_server(report: &mut Report, scope_files: &ScopeFiles) -> anyhow::Result<()> {
    let file = scope_files.mcp_file.display();
    match files::read_json(&scope_files.mcp_file)?.get(&scope_files.mcp_path()?).as_ref().map(missing_program)
    {
        None => report.ok("mcp", format!("left out; `{}` registers it", scope_files.scope.command("init"))),
        Some(None) => report.ok("mcp", format!("registered in {file}")),
        Some(Some(gone)) => report.fail(
            "mcp",
            format!("{file} runs {gone}, which is gone"),
            scope_files.scope.command("init"),
        ),
    }
    Ok(())
}

fn check_commands(report: &mut Report, scope_files: &ScopeFiles) -> anyhow::Result<()> {
    let mut outdated = 0;
    for (path, text) in plugin::commands(&scope_files.commands) {
        let found = files::read(&path)?;
        outdated +=
            usize::from(found.is_none_or(|found| found.contains(plugin::COMMAND_MARK) && found != text));
    }
    if outdated > 0 {
        let message = format!(
            "{} missing or outdated in {}",
            counted(outdated, "slash command"),
            scope_files.commands.display()
        );
        report.warn("commands", message, scope_files.scope.command("init"));
    }
    Ok(())
}

/// Other projects, where a moved binary shows an error at every event.
fn check_elsewhere(report: &mut Report, ledger: &Ledger, here: &[Source]) {
    for scope_files in ledger.installs.iter().map(|install| &install.scope_files) {
        if here.iter().any(|source| source.file == scope_files.settings) {
            continue;
        }
        let hooks = files::read_json(&scope_files.settings)
            .ok()
            .and_then(|json| json.get(&[settings::HOOKS]))
            .unwrap_or_default();
        if let Some(gone) = our_entries(&hooks).into_iter().find_map(|entry| missing_program(entry.handler)) {
            let folder = scope_files.root.to_string_lossy();
            let fix = format!(
                "cd {} && {}",
                shlex::try_quote(&folder).unwrap_or_default(),
                scope_files.scope.command("init")
            );
            report.warn(
                "stale",
                format!("{} runs {gone}, which is gone", scope_files.settings.display()),
                fix,
            );
        }
    }
}
