//! The pipelines that a project knows: those in files, and those defined over RPC.

use orchd_proto::rpc::PipelineEntry;

use crate::engine::facts::Facts;
use crate::error::{Error, Result};
use crate::store::Tx;

pub fn all(tx: &Tx, facts: &Facts) -> Result<Vec<PipelineEntry>> {
    let mut entries = facts.pipelines()?.entries.clone();
    let mut registered = tx.registered_pipelines(&facts.project)?;
    registered.retain(|entry| !entries.iter().any(|known| known.name.eq_ignore_ascii_case(&entry.name)));
    entries.extend(registered);
    Ok(entries)
}

pub fn named(tx: &Tx, facts: &Facts, name: &str) -> Result<PipelineEntry> {
    let mut entries = all(tx, facts)?;
    if let Some(position) = entries.iter().position(|entry| entry.name.eq_ignore_ascii_case(name)) {
        return Ok(entries.swap_remove(position));
    }
    let names: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
    let faults: String =
        facts.pipelines()?.problems.iter().take(5).map(|problem| format!("\n{problem}")).collect();
    let hint = if faults.is_empty() { "" } else { ". These faults keep files from loading:" };
    Err(Error::NotFound(format!(
        "there is no pipeline `{name}`; there are {}{hint}{faults}",
        names.join(", ")
    )))
}
