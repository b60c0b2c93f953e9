//! Whether orchd is registered, and whether the registrations still fit this binary.

use std::path::Path;

use orchd_hosts::claude::settings::{self, HookEntry};
use orchd_hosts::claude::{NAME, registration};
use orchd_proto::home::Home;
use serde_json::Value;

use super::report::{Report, counted};
use super::sources::{Origin, Source};
use crate::setup::{Ledger, Site, files, plugin};

/// Returns the handlers that are exactly what this binary registers.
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
        if let Origin::Settings(site) = &source.origin
            && let Err(error) = check_server(report, site).and_then(|()| check_commands(report, site))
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
    (is_plain && Path::new(&program).is_absolute() && !Path::new(&program).is_file()).then_some(program)
}

fn check_hooks(report: &mut Report, source: &Source) -> anyhow::Result<Option<Value>> {
    let (file, fix) = (source.file.display(), source.refresh());
    let ours = our_entries(&source.hooks);
    if let Some(gone) = ours.iter().find_map(|entry| missing_program(entry.handler)) {
        report.fail("hooks", format!("{file} runs {gone}, which is gone"), fix);
        return Ok(None);
    }
    let wanted = match &source.origin {
        Origin::Settings(site) => plugin::events_for(site.scope)?,
        Origin::Plugin(_) => plugin::events(),
    };
    let handler = registration::handler_in(&wanted);
    let differs = |other: &Value| settings::COMMAND_KEYS.into_iter().any(|key| other[key] != handler[key]);
    if let Some(other) = ours.iter().find(|entry| differs(entry.handler)) {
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
    let outdated = wanted.iter().filter(|(event, group)| {
        let entries: Vec<_> = ours.iter().filter(|entry| entry.event == *event).collect();
        !matches!(entries[..], [entry] if entry.has_matcher_of(group))
    });
    match outdated.map(|(event, _)| event.as_str()).collect::<Vec<_>>().join(", ").as_str() {
        "" => report.ok("hooks", format!("{} in {file}", counted(wanted.len(), "event"))),
        events => report.fail("hooks", format!("{file} has no single, current entry for {events}"), fix),
    }
    Ok(Some(handler.clone()))
}

fn check_server(report: &mut Report, site: &Site) -> anyhow::Result<()> {
    let file = site.mcp_file.display();
    match files::read_json(&site.mcp_file)?.get(&site.mcp_path()?).as_ref().map(missing_program) {
        None => report.ok("mcp", format!("left out; `{}` registers it", site.scope.command("init"))),
        Some(None) => report.ok("mcp", format!("registered in {file}")),
        Some(Some(gone)) => {
            report.fail("mcp", format!("{file} runs {gone}, which is gone"), site.scope.command("init"))
        }
    }
    Ok(())
}

fn check_commands(report: &mut Report, site: &Site) -> anyhow::Result<()> {
    let mut outdated = 0;
    for (path, text) in plugin::commands(&site.commands) {
        let found = files::read(&path)?;
        outdated +=
            usize::from(found.is_none_or(|found| found.contains(plugin::COMMAND_MARK) && found != text));
    }
    if outdated > 0 {
        let message = format!(
            "{} missing or outdated in {}",
            counted(outdated, "slash command"),
            site.commands.display()
        );
        report.warn("commands", message, site.scope.command("init"));
    }
    Ok(())
}

/// Other projects, where a moved binary shows an error at every event.
fn check_elsewhere(report: &mut Report, ledger: &Ledger, here: &[Source]) {
    for site in ledger.installs.iter().map(|install| &install.site) {
        let hooks = files::read_json(&site.settings)
            .ok()
            .and_then(|json| json.get(&[settings::HOOKS]))
            .unwrap_or_default();
        let gone = our_entries(&hooks).into_iter().find_map(|entry| missing_program(entry.handler));
        if let Some(gone) = gone.filter(|_| here.iter().all(|source| source.file != site.settings)) {
            let folder = site.root.to_string_lossy();
            let fix = format!(
                "cd {} && {}",
                shlex::try_quote(&folder).unwrap_or_default(),
                site.scope.command("init")
            );
            report.warn("stale", format!("{} runs {gone}, which is gone", site.settings.display()), fix);
        }
    }
}
