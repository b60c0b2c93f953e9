//! Plans the removal of a registration.

use orchd_hosts::claude::paths::SHARED_SETTINGS;
use orchd_hosts::claude::registration::TOOL_PREFIX;
use orchd_hosts::claude::settings::ALLOW_RULES;
use serde_json::{Map, Value};

use super::plan::Plan;
use super::site::Site;
use super::{block, files, hooks, plugin};

pub fn remove(plan: &mut Plan, site: &Site) -> anyhow::Result<()> {
    let mut record = plan.ledger.take(site);
    plan.edit_json(&site.settings, "hooks", |settings| hooks::register(settings, Map::new()))?;
    plan.edit_json(&site.settings, "allow rules", |settings| {
        let Some(Value::Array(rules)) = settings.get(&ALLOW_RULES) else { return Ok(()) };
        for (index, rule) in rules.iter().enumerate().rev() {
            if rule.as_str().is_some_and(|rule| record.rules.contains(rule)) {
                settings.remove(&[&ALLOW_RULES[..], &[&index.to_string()]].concat());
            }
        }
        Ok(())
    })?;
    remove_server(plan, site)?;
    if let Some(exclude) = &site.git_exclude {
        plan.edit(exclude, "ignore rule", |text, _| block::GIT_EXCLUDE.take(text))?;
    }

    // A project that was moved has no record.
    if plan.read(&site.rules_file).is_ok() && !is_shared(plan, site) {
        record.protocols.insert(site.rules_file.clone());
    }
    // Other registrations may share the protocol and the slash commands.
    let others = plan.ledger.installs.clone();
    record.protocols.retain(|path| !others.iter().any(|other| other.protocols.contains(path)));
    for path in &record.protocols {
        plan.edit(path, "protocol", |text, _| block::MARKDOWN.take(text))?;
    }
    if !others.iter().any(|other| other.site.commands == site.commands) {
        for (path, _) in plugin::commands(&site.commands) {
            if plan.read(&path)?.is_some_and(|text| text.contains(plugin::COMMAND_MARK)) {
                plan.put(&path, "slash command", None)?;
            }
        }
    }
    note_leftovers(plan, site)
}

pub fn remove_server(plan: &mut Plan, site: &Site) -> anyhow::Result<()> {
    let server = site.mcp_path()?;
    plan.edit_json(&site.mcp_file, "MCP server", |file| {
        if file.get(&server).is_some_and(|server| plugin::is_our_server(&server)) {
            file.remove(&server);
        }
        Ok(())
    })
}

/// Whether a shared registration stays, whose owner may have committed the protocol.
fn is_shared(plan: &Plan, site: &Site) -> bool {
    let text = plan.read(&site.rules_file.with_file_name(SHARED_SETTINGS));
    text.ok().flatten().is_some_and(|text| text.contains("orch-hook project"))
}

fn note_leftovers(plan: &mut Plan, site: &Site) -> anyhow::Result<()> {
    let settings = files::parse_json(&site.settings, &plan.read(&site.settings)?.unwrap_or_default())?;
    let rules = settings.get(&ALLOW_RULES).unwrap_or_default();
    let rules = rules.as_array().into_iter().flatten().filter_map(Value::as_str);
    let ours = rules.filter(|rule| rule.starts_with(TOOL_PREFIX)).collect::<Vec<_>>().join(", ");
    if !ours.is_empty() {
        let file = site.settings.display();
        plan.notes.push(format!("Kept allow rules in {file} that orchd has no record of adding: {ours}"));
    }
    plan.notes.extend(site.gone_notice());
    Ok(())
}
