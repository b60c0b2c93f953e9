//! The settings in force: the built-in ones, then the user's, then the project's, key by key.

mod keys;
mod last_good;
mod layer;
mod values;

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use orchd_proto::home::Home;
use orchd_proto::rpc::Problem;
use orchd_proto::settings::Settings;
use serde::Deserialize;
use serde_json::Value;

use super::cache::{Edition, Inputs};
use super::text::is_absent;
use super::{ProjectLocation, problem};
use crate::host::paths;
use crate::policy::paths::AllowedPaths;
use crate::policy::spawn::SpawnRules;
use last_good::LastGood;
use layer::Layer;

const MAX_FILE_BYTES: u64 = 64 << 10;

pub struct Config {
    pub settings: Settings,
    /// For each dotted key, the file that set it, or `built-in`.
    pub origins: BTreeMap<String, String>,
    pub problems: Vec<Problem>,
    pub spawn_rules: SpawnRules,
    pub allowed_paths: AllowedPaths,
    pub(super) edition: Edition,
    /// Whether the project, rather than the user, named the folders of agents.
    pub(super) project_names_folders: bool,
}

pub fn load(home: &Home, place: &ProjectLocation, inputs: &mut Inputs) -> Config {
    let mut merged = Merged::for_user(home, inputs);
    merged.problems.extend(denied_access(&place.root));
    let mut project_names_folders = false;
    for file in place.checkouts().map(|checkout| checkout.join(paths::ORCHD_SETTINGS)) {
        if let Some(layer) = read_layer(&file, Some(place), home, inputs, &mut merged.problems) {
            project_names_folders = layer.entries.iter().any(|entry| entry.key == ["agents", "folders"]);
            merged.apply(&file, layer);
            break;
        }
    }
    let mut settings = merged.settings();
    let (spawn_rules, allowed_paths) = compile(&settings).unwrap_or_else(|message| {
        // Each list compiled alone, so only their sum can be at fault.
        merged.problems.push(problem(&place.root.join(paths::ORCHD_SETTINGS), None, message));
        settings = Merged::built_in().settings();
        compile(&settings).expect("the built-in patterns are valid")
    });
    let Merged { origins, mut problems, .. } = merged;
    problems.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    let edition = Edition::next();
    Config { settings, origins, problems, spawn_rules, allowed_paths, edition, project_names_folders }
}

/// The daemon may have fewer rights than the user's terminal. The project would then look empty to it.
fn denied_access(root: &Path) -> Option<Problem> {
    let error = fs::read_dir(root).err().filter(|error| error.kind() == io::ErrorKind::PermissionDenied)?;
    let remedy = if cfg!(target_os = "macos") {
        "Give orchd Full Disk Access in System Settings, under Privacy & Security, or remove the service with \
         `orchd service uninstall`"
    } else {
        "Mend its permissions"
    };
    let message =
        format!("orchd's daemon may not read this folder: {error}. {remedy}. Then run `orchd stop`.");
    Some(problem(root, None, message))
}

pub fn load_for_user(home: &Home, inputs: &mut Inputs) -> Settings {
    Merged::for_user(home, inputs).settings()
}

fn compile(settings: &Settings) -> Result<(SpawnRules, AllowedPaths), String> {
    let orchestration = &settings.orchestration;
    let rules = SpawnRules::new(&orchestration.spawn_patterns, &orchestration.no_spawn_patterns);
    let paths = AllowedPaths::new(&settings.guard.allowed_paths);
    Ok((rules.map_err(|bad| bad.message)?, paths.map_err(|bad| bad.message)?))
}

struct Merged {
    tree: Value,
    origins: BTreeMap<String, String>,
    problems: Vec<Problem>,
}

impl Merged {
    fn built_in() -> Self {
        let origins = keys::built_in().map(|key| (key, "built-in".to_owned())).collect();
        Self { tree: keys::DEFAULTS.clone(), origins, problems: Vec::new() }
    }

    fn for_user(home: &Home, inputs: &mut Inputs) -> Self {
        let (mut merged, file) = (Self::built_in(), home.config());
        if let Some(layer) = read_layer(&file, None, home, inputs, &mut merged.problems) {
            merged.apply(&file, layer);
        }
        merged
    }

    fn apply(&mut self, file: &Path, layer: Layer) {
        for entry in layer.entries {
            self.origins.insert(entry.key.join("."), file.display().to_string());
            keys::set(&mut self.tree, &entry.key, entry.value);
        }
    }

    fn settings(&self) -> Settings {
        Settings::deserialize(&self.tree).expect("each value was checked against its key's type")
    }
}

/// What a file says, or what it last said while it was good. `place` is given for a project's file.
fn read_layer(
    file: &Path,
    place: Option<&ProjectLocation>,
    home: &Home,
    inputs: &mut Inputs,
    problems: &mut Vec<Problem>,
) -> Option<Layer> {
    let last_good = LastGood::of(file, home);
    let mut faults = match inputs.read(file, MAX_FILE_BYTES) {
        Ok(text) => {
            let mut layer = Layer::parse(file, &text, place);
            // A link that is made later can lead one of its paths out of the project, or back in.
            layer.paths.iter().for_each(|path| _ = inputs.note_target(path));
            problems.append(&mut layer.ignored);
            if layer.faults.is_empty() {
                last_good.keep(&text);
                return Some(layer);
            }
            layer.faults
        }
        Err(error) if is_absent(&error) && !file.is_symlink() => {
            last_good.forget();
            return None;
        }
        Err(error) => vec![problem(file, None, error.to_string())],
    };
    let earlier = last_good.text().map(|text| Layer::parse(file, &text, place));
    let earlier = earlier.filter(|layer| layer.faults.is_empty());
    earlier.iter().flat_map(|layer| &layer.paths).for_each(|path| _ = inputs.note_target(path));
    let outcome =
        if earlier.is_some() { "its last good settings stay in force" } else { "it is not applied" };
    for fault in &mut faults {
        fault.message = format!("{} (until the file is fixed, {outcome})", fault.message);
    }
    problems.append(&mut faults);
    earlier
}

#[cfg(test)]
mod tests;
