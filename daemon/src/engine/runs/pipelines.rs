//! The pipelines that a project knows: those in files, and those defined over RPC.

use std::collections::{BTreeMap, BTreeSet};

use orchd_proto::pipeline::Pipeline;
use orchd_proto::rpc::PipelineEntry;

use crate::engine::facts::Facts;
use crate::error::{Error, Result};
use crate::policy::run::graph::MAX_NESTING;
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

/// The pipelines that a pipeline's steps name, and that theirs do, by those names.
pub fn nested_in(tx: &Tx, facts: &Facts, pipeline: &Pipeline) -> Result<BTreeMap<String, Pipeline>> {
    let mut nested = BTreeMap::new();
    add_nested(tx, facts, pipeline, &mut vec![pipeline.name.clone()], &mut nested)?;
    Ok(nested)
}

/// `path` names the pipelines that lead to `pipeline`, and ends with its own name.
fn add_nested(
    tx: &Tx,
    facts: &Facts,
    pipeline: &Pipeline,
    path: &mut Vec<String>,
    nested: &mut BTreeMap<String, Pipeline>,
) -> Result<()> {
    let names: BTreeSet<_> = pipeline.steps.iter().filter_map(|step| step.pipeline.as_ref()).collect();
    for name in names {
        let is_recursive = path.iter().any(|outer| outer.eq_ignore_ascii_case(name));
        path.push(name.clone());
        if is_recursive {
            return Err(Error::Invalid(format!("a pipeline runs itself: {}", path.join(", then "))));
        }
        if path.len() > MAX_NESTING + 1 {
            let path = path.join(", then ");
            return Err(Error::Invalid(format!(
                "pipelines are nested deeper than the limit of {MAX_NESTING}: {path}"
            )));
        }
        let inner = match nested.get(name) {
            Some(known) => known.clone(),
            None => named(tx, facts, name)?.definition,
        };
        add_nested(tx, facts, &inner, path, nested)?;
        nested.insert(name.clone(), inner);
        path.pop();
    }
    Ok(())
}
