//! The standing orders in the host's files of rules, for agents that it does not give them to.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::statements::{Scope, Statements};
use crate::host::paths;
use crate::project::ProjectLocation;
use crate::project::cache::Inputs;
use crate::project::text::{has_extension, is_absent, read_prose};

const MAX_RULES: usize = 12;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// For the project and for the user, with those that `@path` imports.
const MAX_FILES: usize = 64;
const FOLDER_DEPTH: usize = 8;

/// The project's rules, then the user's. Each side gets half the places, and those that the other leaves.
pub fn rules(place: &ProjectLocation, host_dir: Option<&Path>, inputs: &mut Inputs) -> Vec<String> {
    let mut in_project = existing(place, &paths::PROJECT_RULES, inputs);
    if in_project.is_empty() {
        in_project = existing(place, &paths::FALLBACK_PROJECT_RULES, inputs);
    }
    let mut folders =
        place.checkouts().map(|checkout| checkout.join(paths::FOLDER).join(paths::RULES_FOLDER));
    if let Some(folder) = folders.find(|folder| inputs.note_target(folder)) {
        in_project.extend(in_folder(&folder, inputs).into_iter().filter(|(path, _)| place.holds(path)));
    }
    let mut projects = gather(in_project, |import| place.holds(import), inputs);

    let mut of_user = Vec::new();
    if let Some(host_dir) = host_dir {
        let main = host_dir.join(paths::RULES);
        if inputs.note(&main) {
            of_user.push((main, Scope::Orders));
        }
        of_user.extend(in_folder(&host_dir.join(paths::RULES_FOLDER), inputs));
    }
    let mut users = gather(of_user, |_| true, inputs);

    let mut seen = HashSet::new();
    let mut is_new = |rule: &String| seen.insert(rule.trim_end_matches(['.', '!']).to_lowercase());
    projects.retain(&mut is_new);
    projects.truncate(MAX_RULES);
    users.retain(&mut is_new);
    users.truncate(MAX_RULES - projects.len().min(MAX_RULES / 2));
    projects.truncate(MAX_RULES - users.len());
    [projects, users].concat()
}

fn existing(place: &ProjectLocation, names: &[&str], inputs: &mut Inputs) -> Vec<(PathBuf, Scope)> {
    let found = names.iter().filter_map(|name| {
        place.checkouts().map(|checkout| checkout.join(name)).find(|path| inputs.note(path))
    });
    found.map(|path| (path, Scope::Orders)).collect()
}

fn in_folder(folder: &Path, inputs: &mut Inputs) -> Vec<(PathBuf, Scope)> {
    let files = inputs.walk(folder, FOLDER_DEPTH, |path| has_extension(path, &["md"]), &mut Vec::new());
    files.into_iter().map(|path| (path, Scope::Everything)).collect()
}

/// The rules in some files, which are already noted, and in the files that they import.
fn gather(
    mut files: Vec<(PathBuf, Scope)>,
    may_import: impl Fn(&Path) -> bool,
    inputs: &mut Inputs,
) -> Vec<String> {
    let mut rules = Vec::new();
    for index in 0..MAX_FILES {
        let Some((file, scope)) = files.get(index).cloned() else { break };
        let found = match read_prose(&file, MAX_FILE_BYTES) {
            Ok(text) => Statements::of(&text, scope),
            Err(error) => {
                if !is_absent(&error) {
                    tracing::warn!("{}: {error}; its rules are left out of briefs", file.display());
                }
                continue;
            }
        };
        rules.extend(found.rules);
        for import in found.imports {
            let path = match (import.strip_prefix("~/"), std::env::home_dir()) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => path_clean::clean(file.with_file_name("").join(import)),
            };
            if files.len() < MAX_FILES && !files.iter().any(|(known, _)| *known == path) && may_import(&path)
            {
                inputs.note(&path);
                files.push((path, Scope::Orders));
            }
        }
    }
    rules
}
