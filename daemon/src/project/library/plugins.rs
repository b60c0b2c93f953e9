//! The folders of the host's enabled plugins.

use std::path::{Path, PathBuf};

use orchd_proto::rpc::{Problem, Source};
use serde::de::DeserializeOwned;

use super::sources::DefinitionFolder;
use crate::host::paths::{self, Definitions};
use crate::host::plugins::{INSTALLED_FILE, Installed, MANIFEST_FILE, Manifest, Switches};
use crate::project::cache::Inputs;
use crate::project::text::is_absent;
use crate::project::{ProjectLocation, problem};

const MAX_FILE_BYTES: u64 = 4 << 20;

pub fn folders(
    place: &ProjectLocation,
    host_dir: &Path,
    inputs: &mut Inputs,
    problems: &mut Vec<Problem>,
) -> Vec<DefinitionFolder> {
    let installed: Installed = read_json(&host_dir.join(INSTALLED_FILE), inputs, problems);
    if installed.is_empty() {
        return Vec::new();
    }
    let mut switches: Switches = read_json(&host_dir.join(paths::USER_SETTINGS), inputs, problems);
    for name in [paths::SHARED_SETTINGS, paths::LOCAL_SETTINGS] {
        for top in place.checkouts().rev().chain(place.nested.iter().rev().map(PathBuf::as_path)) {
            switches.override_with(read_json(&top.join(name), inputs, problems));
        }
    }

    let mut folders = Vec::new();
    for (id, root) in installed.enabled(&switches, |project| place.holds(project)) {
        folders.extend(folders_of(id, root, inputs, problems));
    }
    folders
}

fn folders_of(
    id: &str,
    root: &Path,
    inputs: &mut Inputs,
    problems: &mut Vec<Problem>,
) -> Vec<DefinitionFolder> {
    // The list of names in the root stands for each default folder that may come or go.
    inputs.note(root);
    let manifest: Manifest = read_json(&root.join(MANIFEST_FILE), inputs, problems);
    let mut folders = Vec::new();
    for holds in Definitions::ALL {
        for relative in manifest.paths(holds) {
            let path = path_clean::clean(root.join(relative));
            if path.starts_with(path_clean::clean(root)) && path.exists() {
                let plugin = Some(manifest.name(id).to_owned());
                folders
                    .push(DefinitionFolder { plugin, ..DefinitionFolder::new(path, holds, Source::Plugin) });
            }
        }
    }
    folders
}

fn read_json<T: DeserializeOwned + Default>(
    path: &Path,
    inputs: &mut Inputs,
    problems: &mut Vec<Problem>,
) -> T {
    let (line, cause) = match inputs.read(path, MAX_FILE_BYTES) {
        Ok(text) if text.trim().is_empty() => return T::default(),
        Ok(text) => match serde_json::from_str(&text) {
            Ok(value) => return value,
            Err(error) => (Some(error.line()), error.to_string()),
        },
        Err(error) if is_absent(&error) => return T::default(),
        Err(error) => (None, error.to_string()),
    };
    problems.push(problem(path, line, format!("{cause}; plugins' agents may be missing")));
    T::default()
}
