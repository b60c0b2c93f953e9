//! The standing orders in the host's files of rules, for agents that it does not give them to.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::statements::Statements;
use crate::host::paths;
use crate::project::ProjectLocation;
use crate::project::cache::Inputs;
use crate::project::text::{is_absent, read_prose};

const MAX_RULES: usize = 12;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// For the project and for the user, with those that `@path` imports.
const MAX_FILES: usize = 16;

/// The project's rules, then the user's. Each side gets half the places, and those that the other leaves.
pub fn rules(place: &ProjectLocation, host_dir: Option<&Path>, inputs: &mut Inputs) -> Vec<String> {
    let in_project = paths::PROJECT_RULES.iter().filter_map(|name| {
        place.checkouts().map(|checkout| checkout.join(name)).find(|path| inputs.note(path))
    });
    let mut projects = gather(in_project.collect(), |import| place.holds(import), inputs);
    let of_user = host_dir.map(|dir| dir.join(paths::RULES)).filter(|path| inputs.note(path));
    let mut users = gather(of_user.into_iter().collect(), |_| true, inputs);

    let mut seen = HashSet::new();
    let mut is_new = |rule: &String| seen.insert(rule.trim_end_matches(['.', '!']).to_lowercase());
    projects.retain(&mut is_new);
    projects.truncate(MAX_RULES);
    users.retain(&mut is_new);
    users.truncate(MAX_RULES - projects.len().min(MAX_RULES / 2));
    projects.truncate(MAX_RULES - users.len());
    [projects, users].concat()
}

/// The rules in some files, which are already noted, and in the files that they import.
fn gather(mut files: Vec<PathBuf>, may_import: impl Fn(&Path) -> bool, inputs: &mut Inputs) -> Vec<String> {
    let mut rules = Vec::new();
    for index in 0..MAX_FILES {
        let Some(file) = files.get(index).cloned() else { break };
        let found = match read_prose(&file, MAX_FILE_BYTES) {
            Ok(text) => Statements::of(&text),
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
            if files.len() < MAX_FILES && !files.contains(&path) && may_import(&path) {
                inputs.note(&path);
                files.push(path);
            }
        }
    }
    rules
}
