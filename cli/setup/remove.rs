//! Plans the removal of a registration.

use orchd_hosts::claude::paths::SHARED_SETTINGS;
use orchd_hosts::claude::registration::TOOL_PREFIX;
use orchd_hosts::claude::settings::ALLOW_RULES;
use serde_json::{Map, Value};

use super::plan::Plan;
use super::scope_files::ScopeFiles;
use super::{block, files, hooks, plugin};

pub fn remove(plan: &mut Plan, scope_files: &ScopeFiles) -> anyhow::Result<()> {
    let mut record = plan.ledger.take(scope_files);
    plan.edit_json(&scope_files.settings, "hooks", |settings| hooks::register(settings, Map::new()))?;
    plan.edit_json(&scope_files.settings, "allow rules", |settings| {
        let Some(Value::Array(rules)) = settings.get(&ALLOW_RULES) else { return Ok(()) };
        for (index, rule) in rules.iter().enumerate().rev() {
            if rule.as_str().is_some_and(|rule| record.rules.contains(rule)) {
                settings.remove(&[&ALLOW_RULES[..], &[&index.to_string()]].concat());
            }
        }
        Ok(())
    })?;
    remove_server(plan, scope_files)?;
    if let Some(exclude) = &scope_files.git_exclude {
        plan.edit(exclude, "ignore rule", |text, _| block::GIT_EXCLUDE.take(text))?;
    }

    // A project that was moved has no record.
    if plan.read(&scope_files.rules_file).is_ok() && !is_shared(plan, scope_files) {
        record.protocols.insert(scope_files.rules_file.clone());
    }
    // Other registrations may share the protocol and the slash commands.
    let others = plan.ledger.installs.clone();
    record.protocols.retain(|path| !others.iter().any(|other| other.protocols.contains(path)));
    for path in &record.protocols {
        plan.edit(path, "protocol", |text, _| block::MARKDOWN.take(text))?;
    }
    if !others.iter().any(|other| other.scope_files.commands == scope_files.commands) {
        for (path, _) in plugin::commands(&scope_files.commands) {
            if plan.read(&path)?.is_some_and(|text| text.contains(plugin::COMMAND_MARK)) {
                plan.put(&path, "slash command", None)?;
            }
        }
    }
    note_leftovers(plan, scope_files)
}

pub fn remove_server(plan: &mut Plan, scope_files: &ScopeFiles) -> anyhow::Result<()> {
    let server = scope_files.mcp_path()?;
    plan.edit_json(&scope_files.mcp_file, "MCP server", |file| {
        if file.get(&server).is_some_and(|server| plugin::is_our_server(&server)) {
            file.remove(&server);
        }
        Ok(())
    })
}

/// Whether a shared registration stays, whose owner may have committed the protocol.
fn is_shared(plan: &Plan, scope_files: &ScopeFiles) -> bool {
    let text = plan.read(&scope_files.rules_file.with_file_name(SHARED_SETTINGS));
    text.ok().flatten().is_some_and(|text| text.contains("orch-hook project"))
}

fn note_leftovers(plan: &mut Plan, scope_files: &ScopeFiles) -> anyhow::Result<()> {
    let settings =
        files::parse_json(&scope_files.settings, &plan.read(&scope_files.settings)?.unwrap_or_default())?;
    let rules = settings.get(&ALLOW_RULES).unwrap_or_default();
    let rules = rules.as_array().into_iter().flatten().filter_map(Value::as_str);
    let ours = rules.filter(|rule| rule.starts_with(TOOL_PREFIX)).collect::<Vec<_>>().join(", ");
    if !ours.is_empty() {
        let file = scope_files.settings.display();
        plan.notes.push(format!("Kept allow rules in {file} that orchd has no record of adding: {ours}"));
    }
    plan.notes.extend(scope_files.gone_notice());
    Ok(())
}
