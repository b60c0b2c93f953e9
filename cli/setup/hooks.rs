//! orchd's entries among the hooks of a settings file.

use orchd_hosts::claude::registration::is_our_hook;
use orchd_hosts::claude::settings::{HOOKS, hook_entries};
use serde_json::{Map, Value};

use super::json_edit::JsonEdit;

/// Leaves orchd with exactly the `wanted` group for each event. A group that it had keeps its place.
pub fn register(settings: &mut JsonEdit, mut wanted: Map<String, Value>) -> anyhow::Result<()> {
    let hooks = settings.get(&[HOOKS]).unwrap_or_default();
    // From the last, so that a removal moves no index that is still needed.
    for entry in hook_entries(&hooks).iter().rev().filter(|entry| is_our_hook(entry.handler)) {
        let (group, handler) = (entry.group_index.to_string(), entry.handler_index.to_string());
        let group_path = [HOOKS, entry.event, &group];
        let is_alone = settings.get(&group_path).is_some_and(|group| group[HOOKS].get(1).is_none());
        if !is_alone {
            settings.remove(&[HOOKS, entry.event, &group, HOOKS, &handler]);
        } else if let Some(group) = wanted.shift_remove(entry.event) {
            settings.set(&group_path, group)?;
        } else {
            settings.remove(&group_path);
        }
    }
    wanted.into_iter().try_for_each(|(event, group)| settings.push(&[HOOKS, &event], group))
}
