//! Pipeline files: the project's, the user's and the built-in ones.
//!
//! A file with a fault in `checks` does not load. One with a fault in `nesting` or `reads` loads, so it can
//! be shown and other files can be checked against it, but no run of it starts.

mod checks;
mod graph;
mod hosts;
mod keys;
mod nesting;
mod reads;
mod salvage;
mod templates;
mod yaml;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use orchd_proto::home::Home;
use orchd_proto::pipeline::Pipeline;
use orchd_proto::rpc::{PipelineEntry, Problem, Source};
use twox_hash::XxHash3_64;

use self::checks::Fault;
pub use self::hosts::{host_objection, objection_to_dollar_cap};
use self::salvage::{Salvaged, salvage};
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
    /// Those that load, by name. A faulty file still hides the pipeline that it overrides, since running
    /// that one instead would be a surprise.
    pub entries: Vec<PipelineEntry>,
    pub problems: Vec<Problem>,
}

impl PipelineSet {
    /// What keeps a run of this pipeline from starting, although it has loaded.
    pub fn problems_of(&self, name: &str) -> Vec<&Problem> {
        let path = find(&self.entries, name).and_then(|entry| entry.path.as_ref());
        self.problems.iter().filter(|problem| Some(&problem.path) == path).collect()
    }
}

fn find<'a>(entries: &'a [PipelineEntry], name: &str) -> Option<&'a PipelineEntry> {
    entries.iter().find(|entry| entry.name.eq_ignore_ascii_case(name))
}

/// A file that has been read, whatever is wrong with it.
struct PipelineFile {
    path: PathBuf,
    text: String,
    /// The file's own name, where the pipeline's cannot be read.
    name: String,
    /// As much of it as has a pipeline's shape.
    definition: Option<Pipeline>,
    /// What keeps it from loading.
    problems: Vec<Problem>,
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
    let mut read_files = Vec::new();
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
            let file = PipelineFile::read(path, place, catalog);
            if let Some(first) = defined_here.get(&file.name) {
                let message =
                    format!("is left out: {} already defines the pipeline `{}`", first.display(), file.name);
                problems.extend(file.problems);
                problems.push(problem(path, None, message));
                continue;
            }
            defined_here.insert(file.name.clone(), path);
            by_name.entry(file.name.clone()).or_insert_with(|| file.entry(source));
            read_files.push(file);
        }
    }
    for built_in in BUILT_IN.iter() {
        by_name.entry(built_in.name.clone()).or_insert_with(|| Some(built_in.clone()));
    }
    let entries: Vec<_> = by_name.into_values().flatten().collect();
    problems.extend(read_files.iter().flat_map(|file| file.all_problems(&entries)));
    PipelineSet { entries, problems }
}

pub fn check_file(
    path: &Path,
    home: &Home,
    place: &ProjectLocation,
    catalog: &Catalog,
    known: &[PipelineEntry],
) -> (Option<PipelineEntry>, Vec<Problem>) {
    let source = if path.starts_with(home.pipelines()) { Source::User } else { Source::Project };
    let file = PipelineFile::read(path, place, catalog);
    let problems = file.all_problems(known);
    (if problems.is_empty() { file.entry(source) } else { None }, problems)
}

/// It may nest a pipeline that has no file either, so one that is not `known` is no fault here.
pub fn check_definition(
    pipeline: &Pipeline,
    place: &ProjectLocation,
    catalog: &Catalog,
    known: &[PipelineEntry],
) -> Vec<String> {
    let mut faults = checks::faults(pipeline, place, catalog);
    if checks::excess(pipeline).is_none() {
        faults.extend(nesting::faults(pipeline, known));
        faults.extend(reads::faults(pipeline, known));
    }
    faults.into_iter().map(|fault| fault.message).collect()
}

impl PipelineFile {
    fn read(path: &Path, place: &ProjectLocation, catalog: &Catalog) -> Self {
        let mut file = Self {
            path: path.to_owned(),
            text: String::new(),
            name: stem(path),
            definition: None,
            problems: Vec::new(),
        };
        match read_text(path, MAX_BYTES) {
            Ok(text) => file.text = text,
            Err(error) => {
                file.problems.push(problem(path, None, error.to_string()));
                return file;
            }
        }
        match yaml::parse(&file.text) {
            Ok(pipeline) => {
                file.problems = file.with_lines(checks::faults(&pipeline, place, catalog));
                file.name = pipeline.name.clone();
                file.definition = Some(pipeline);
            }
            Err((line, message)) => {
                if let Some(name) = yaml::name_in(&file.text) {
                    file.name = name;
                }
                let Salvaged { faults, rest } = salvage(&file.text, place, catalog);
                file.definition = rest;
                // The parser knows the line of its one error best.
                file.problems = if faults.len() > 1 {
                    file.with_lines(faults)
                } else {
                    vec![problem(path, line, message)]
                };
            }
        }
        file
    }

    fn entry(&self, source: Source) -> Option<PipelineEntry> {
        if !self.problems.is_empty() {
            return None;
        }
        Some(entry(self.definition.clone()?, source, Some(&self.path)))
    }

    fn all_problems(&self, known: &[PipelineEntry]) -> Vec<Problem> {
        let mut problems = self.problems.clone();
        if let Some(pipeline) = &self.definition
            && checks::excess(pipeline).is_none()
        {
            let mut faults = nesting::unknown_pipelines(pipeline, known);
            faults.extend(nesting::faults(pipeline, known));
            faults.extend(reads::faults(pipeline, known));
            problems.extend(self.with_lines(faults));
        }
        problems.sort_by_key(|problem| problem.line);
        problems
    }

    fn with_lines(&self, faults: Vec<Fault>) -> Vec<Problem> {
        if faults.is_empty() {
            return Vec::new();
        }
        let lines = yaml::Lines::of(&self.text);
        let located = |fault: Fault| problem(&self.path, lines.find(fault.step, &fault.key), fault.message);
        faults.into_iter().map(located).collect()
    }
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
