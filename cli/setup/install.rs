//! Plans a registration.

use std::path::Path;

use anyhow::ensure;
use orchd_hosts::claude::paths::LOCAL_SETTINGS;
use orchd_hosts::claude::settings::{ALLOW_RULES, COMMAND_KEYS};
use serde_json::json;

use super::ledger::Install;
use super::plan::Plan;
use super::remove::remove_server;
use super::scope_files::{ScopeFiles, git};
use super::{block, hooks, plugin};

/// The parts beside the hooks and slash commands.
pub struct Extras {
    pub mcp: bool,
    pub allow_rules: bool,
    /// The text for the host's file of rules.
    pub protocol: Option<String>,
}

pub fn install(plan: &mut Plan, scope_files: &ScopeFiles, extras: &Extras) -> anyhow::Result<()> {
    ensure!(!scope_files.is_home(), "these are your settings for all projects; run `orchd init --user`");
    let mut record = plan.ledger.take(scope_files);
    let events = plugin::events_for(scope_files.scope)?;
    plan.edit_json(&scope_files.settings, "hooks", |settings| hooks::register(settings, events))?;
    if extras.allow_rules {
        allow_tools(plan, &mut record)?;
    }
    if extras.mcp {
        register_server(plan, scope_files)?;
    } else {
        remove_server(plan, scope_files)?;
    }
    if let Some(exclude) = &scope_files.git_exclude {
        keep_out_of_git(plan, scope_files, exclude)?;
    }
    if let Some(protocol) = &extras.protocol {
        plan.edit(&scope_files.rules_file, "protocol", |text, _| block::MARKDOWN.put(text, protocol))?;
        record.protocols.insert(scope_files.rules_file.clone());
    }
    for (path, text) in plugin::commands(&scope_files.commands) {
        if plan.read(&path)?.is_none_or(|old| old.contains(plugin::COMMAND_MARK)) {
            plan.put(&path, "slash command", Some(text))?;
        } else {
            plan.notes.push(format!("Kept your own {}.", path.display()));
        }
    }
    plan.ledger.installs.push(record);
    Ok(())
}

fn allow_tools(plan: &mut Plan, record: &mut Install) -> anyhow::Result<()> {
    plan.edit_json(&record.scope_files.settings, "allow rules", |settings| {
        let present =
            settings.get(&ALLOW_RULES).and_then(|rules| rules.as_array().cloned()).unwrap_or_default();
        for rule in plugin::allow_rules().filter(|rule| !present.contains(&json!(rule))) {
            settings.push(&ALLOW_RULES, json!(rule))?;
            record.rules.insert(rule);
        }
        Ok(())
    })
}

fn register_server(plan: &mut Plan, scope_files: &ScopeFiles) -> anyhow::Result<()> {
    let (path, wanted) = (scope_files.mcp_path()?, plugin::server_for(scope_files.scope)?);
    let mut note = None;
    plan.edit_json(&scope_files.mcp_file, "MCP server", |file| match file.get(&path) {
        None => file.set(&path, wanted),
        // Whatever the user added to the entry, such as `env`, stays.
        Some(server) if plugin::is_our_server(&server) => COMMAND_KEYS
            .into_iter()
            .try_for_each(|key| file.set(&[&path[..], &[key]].concat(), wanted[key].clone())),
        Some(_) => {
            note =
                Some(format!("Kept your own MCP server named orchd in {}.", scope_files.mcp_file.display()));
            Ok(())
        }
    })?;
    plan.notes.extend(note);
    Ok(())
}

fn keep_out_of_git(plan: &mut Plan, scope_files: &ScopeFiles, exclude: &Path) -> anyhow::Result<()> {
    if git(&scope_files.root, &["ls-files", "--error-unmatch", LOCAL_SETTINGS]).is_some() {
        plan.notes.push(format!(
            "Git tracks {LOCAL_SETTINGS}, which holds paths of this machine. Run: git rm --cached {LOCAL_SETTINGS}"
        ));
    }
    if git(&scope_files.root, &["check-ignore", "--no-index", LOCAL_SETTINGS]).is_some() {
        return Ok(());
    }
    plan.edit(exclude, "ignore rule", |text, _| block::GIT_EXCLUDE.put(text, &format!("/{LOCAL_SETTINGS}")))
}
