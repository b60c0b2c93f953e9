//! Pipeline files: the project's, the user's and the built-in ones.

mod checks;
mod graph;
mod yaml;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use orchd_proto::home::Home;
use orchd_proto::pipeline::Pipeline;
use orchd_proto::rpc::{PipelineEntry, Problem, Source};
use twox_hash::XxHash3_64;

use super::cache::Inputs;
use super::text::{has_extension, read_text, stem};
use super::{ProjectLocation, problem};
use crate::host::paths;
use crate::policy::catalog::Catalog;

/// Of a file, and of a definition as JSON.
const MAX_BYTES: u64 = 256 << 10;
const MAX_FILES: usize = 200;

static BUILT_IN_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/builtin/pipelines");
static BUILT_IN: LazyLock<Vec<PipelineEntry>> = LazyLock::new(|| {
    let parsed = BUILT_IN_FILES.files().filter_map(|file| yaml::parse(file.contents_utf8()?).ok());
    parsed.map(|definition| entry(definition, Source::Builtin, None)).collect()
});

pub struct PipelineSet {
    /// The valid ones, by name. A faulty file still hides the pipeline that it overrides, since running
    /// that one instead would be a surprise.
    pub entries: Vec<PipelineEntry>,
    pub problems: Vec<Problem>,
}

/// A short digest, which the layout of a file and its comments do not change.
pub fn pipeline_version(pipeline: &Pipeline) -> String {
    let mut json = serde_json::json!(pipeline);
    json.sort_all_objects();
    format!("{:012x}", XxHash3_64::oneshot(json.to_string().as_bytes()) >> 16)
}

pub fn load(home: &Home, place: &ProjectLocation, catalog: &Catalog, inputs: &mut Inputs) -> PipelineSet {
    let projects = place.checkouts().map(|checkout| (checkout.join(paths::ORCHD_PIPELINES), Source::Project));
    let mut by_name = BTreeMap::new();
    let mut problems = Vec::new();
    let mut listed = HashSet::new();
    for (folder, source) in projects.chain([(home.pipelines(), Source::User)]) {
        let mut files = inputs.walk(&folder, 4, |path| has_extension(path, &["yaml", "yml"]), &mut problems);
        if files.len() > MAX_FILES {
            problems.push(problem(
                &folder,
                None,
                format!("holds more than {MAX_FILES} pipelines; the rest are left out"),
            ));
            files.truncate(MAX_FILES);
        }
        // A worktree's file hides the same file in the main checkout.
        files.retain(|path| listed.insert((source, path.strip_prefix(&folder).ok().map(PathBuf::from))));
        let mut defined_here: BTreeMap<String, &Path> = BTreeMap::new();
        for path in &files {
            let (name, checked) = read(path, place, catalog);
            let checked = checked.map_err(|faults| problems.extend(faults)).ok();
            if let Some(first) = defined_here.get(&name) {
                let message =
                    format!("is left out: {} already defines the pipeline `{name}`", first.display());
                problems.push(problem(path, None, message));
                continue;
            }
            defined_here.insert(name.clone(), path);
            by_name.entry(name).or_insert(checked.map(|definition| entry(definition, source, Some(path))));
        }
    }
    for built_in in BUILT_IN.iter() {
        by_name.entry(built_in.name.clone()).or_insert_with(|| Some(built_in.clone()));
    }
    PipelineSet { entries: by_name.into_values().flatten().collect(), problems }
}

pub fn check_file(
    path: &Path,
    home: &Home,
    place: &ProjectLocation,
    catalog: &Catalog,
) -> (Option<PipelineEntry>, Vec<Problem>) {
    let source = if path.starts_with(home.pipelines()) { Source::User } else { Source::Project };
    match read(path, place, catalog).1 {
        Ok(definition) => (Some(entry(definition, source, Some(path))), Vec::new()),
        Err(problems) => (None, problems),
    }
}

pub fn check_definition(pipeline: &Pipeline, place: &ProjectLocation, catalog: &Catalog) -> Vec<String> {
    checks::faults(pipeline, place, catalog).into_iter().map(|fault| fault.message).collect()
}

/// The pipeline's name, or the file's where that cannot be read, and the definition if it is valid.
fn read(path: &Path, place: &ProjectLocation, catalog: &Catalog) -> (String, Result<Pipeline, Vec<Problem>>) {
    let text = match read_text(path, MAX_BYTES) {
        Ok(text) => text,
        Err(error) => return (stem(path), Err(vec![problem(path, None, error.to_string())])),
    };
    let pipeline = match yaml::parse(&text) {
        Ok(pipeline) => pipeline,
        Err((line, message)) => {
            let name = yaml::name_in(&text).unwrap_or_else(|| stem(path));
            return (name, Err(vec![problem(path, line, message)]));
        }
    };
    let faults = checks::faults(&pipeline, place, catalog);
    if faults.is_empty() {
        return (pipeline.name.clone(), Ok(pipeline));
    }
    let lines = yaml::Lines::of(&text);
    let mut problems: Vec<_> = faults
        .into_iter()
        .map(|fault| problem(path, lines.find(fault.step, fault.key), fault.message))
        .collect();
    problems.sort_by_key(|problem| problem.line);
    (pipeline.name, Err(problems))
}

fn entry(definition: Pipeline, source: Source, path: Option<&Path>) -> PipelineEntry {
    let path = path.map(|path| path.to_string_lossy().into_owned().into());
    PipelineEntry {
        name: definition.name.clone(),
        version: pipeline_version(&definition),
        source,
        path,
        definition,
    }
}

#[cfg(test)]
mod tests;
