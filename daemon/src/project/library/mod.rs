//! The agents, skills and slash commands that are known in a folder.

mod agents;
mod capabilities;
mod fields;
mod frontmatter;
mod host_format;
mod plugins;
mod sources;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use orchd_proto::rpc::{Problem, Source};
use parking_lot::Mutex;

use super::cache::{Cached, Edition, Inputs, Recent};
use super::problem;
use super::text::{did_you_mean, has_extension, near_hint, read_text, stem};
use crate::host;
use crate::host::agent_file::Tools;
use crate::host::paths::Definitions;
use crate::policy::agent::{Agent, GENERALIST};
use crate::policy::catalog::{Catalog, Traits};
use agents::AgentsByName;
pub use fields::agent_fields;
use frontmatter::Document;
pub use sources::Sources;
use sources::{AgentSetting, DefinitionFolder};

const MAX_FILE_BYTES: u64 = 256 << 10;
/// Of all the agents in one library.
const MAX_TEXT_BYTES: usize = 32 << 20;
/// Of the agents in all the libraries that are kept, but for the largest.
const CACHED_TEXT_BYTES: usize = 16 << 20;
const CACHED_LIBRARIES: usize = 32;
/// Loading more than this leaves enough freed memory to be worth returning.
const LARGE_TEXT_BYTES: usize = 512 << 10;

pub struct Library {
    pub catalog: Catalog,
    pub problems: Vec<Problem>,
    pub(super) edition: Edition,
}

/// Kept by their sources, so that projects and worktrees with no agents of their own share one.
#[derive(Default)]
pub struct Libraries(Mutex<Recent<Arc<Sources>, Arc<CachedLibrary>>>);

#[derive(Default)]
struct CachedLibrary {
    library: Cached<Library>,
    text_bytes: AtomicUsize,
}

impl Libraries {
    pub fn get(&self, sources: &Arc<Sources>) -> Arc<Library> {
        let cached = self.0.lock().get_or_insert(sources, Arc::default);
        // Others make way while it grows, so that two large libraries are never held at once.
        let make_room = |text_bytes| {
            cached.text_bytes.store(text_bytes, Ordering::Relaxed);
            let mut kept = self.0.lock();
            kept.truncate(CACHED_LIBRARIES);
            kept.trim(CACHED_TEXT_BYTES, |cached| cached.text_bytes.load(Ordering::Relaxed));
        };
        cached.library.get(|inputs| {
            let library = load(sources, inputs, make_room);
            if cached.text_bytes.load(Ordering::Relaxed) > LARGE_TEXT_BYTES {
                return_freed_memory();
            }
            library
        })
    }
}

/// glibc keeps freed memory for the thread that allocated it, so each thread that ever loaded a large library
/// would hold on to that much.
fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    // SAFETY: it takes no pointer, and touches only memory that is already free.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}

/// `make_room` is told how much text of agents has been read so far.
fn load(sources: &Sources, inputs: &mut Inputs, make_room: impl Fn(usize)) -> Library {
    make_room(0);
    let mut problems = sources.problems.clone();
    let mut roster = AgentsByName::default();
    let mut others = Vec::new();
    let mut traits = HashMap::new();
    let mut listed = HashSet::new();
    for folder in &sources.folders {
        for path in list(folder, inputs, &mut problems) {
            // A worktree's file hides the same file in the main checkout.
            let relative = path.strip_prefix(&folder.path).unwrap_or(&path);
            if !listed.insert(folder.mirrors.as_ref().unwrap_or(&folder.path).join(relative)) {
                continue;
            }
            if roster.text_bytes > MAX_TEXT_BYTES {
                let message = format!(
                    "is left out with all after it: agents are limited to {} MiB",
                    MAX_TEXT_BYTES >> 20
                );
                problems.push(problem(&path, None, message));
                break;
            }
            match (read_text(&path, MAX_FILE_BYTES), folder.holds) {
                (Err(error), _) => problems.push(problem(&path, None, error.to_string())),
                (Ok(text), Definitions::Agents) => {
                    roster.add_file(folder, &path, &text, &mut problems);
                    traits.insert(path.display().to_string(), traits_in(&text));
                }
                (Ok(text), _) => others.push((capabilities::parse(folder, &path, &text), folder.source)),
            }
            make_room(roster.text_bytes);
        }
    }
    let catalog = Catalog::new(
        roster.with_built_in_roles(),
        capabilities::with_own(others),
        &sources.roles,
        &host::PROFILE,
    );
    let catalog = catalog.with_traits(|agent| Traits {
        is_disabled: sources.disabled.iter().any(|entry| switches_off(entry, agent)),
        ..traits.get(&agent.path).copied().unwrap_or_default()
    });
    if !sources.disabled.is_empty() {
        check_disabled(sources, &AgentsByName::default().with_built_in_roles(), &mut problems);
    }
    for AgentSetting { key, agent, file } in &sources.agent_settings {
        if catalog.get(agent).is_none() {
            let hint = did_you_mean(catalog.near_names(agent));
            problems.push(problem(file, None, format!("`{key}` names the unknown agent `{agent}`{hint}")));
        }
    }
    Library { catalog, problems, edition: Edition::next() }
}

fn traits_in(agent_file: &str) -> Traits {
    let Ok(document) = Document::parse(agent_file) else { return Traits::default() };
    let tools = Tools::of(|key| document.word(key));
    Traits {
        cannot_write: !tools.can_write(),
        cannot_run_commands: !tools.can_run_commands(),
        is_disabled: false,
    }
}

/// An entry of `agents.disabled` is a built-in role, a category of them, or `*`. The generalist stays.
fn switches_off(entry: &str, agent: &Agent) -> bool {
    let is_named =
        ["*", &agent.name, &agent.category].iter().any(|name| name.eq_ignore_ascii_case(entry.trim()));
    is_named && agent.source == Source::Builtin && agent.name != GENERALIST
}

fn check_disabled(sources: &Sources, roles: &[Agent], problems: &mut Vec<Problem>) {
    for entry in &sources.disabled {
        if !roles.iter().any(|role| switches_off(entry, role)) {
            let names = roles.iter().map(|role| role.name.as_str()).filter(|name| *name != GENERALIST);
            let hint = near_hint(entry, names);
            let message = format!(
                "`agents.disabled` names `{entry}`, which is no built-in role that can be switched off{hint}"
            );
            problems.push(problem(&sources.disabled_in, None, message));
        }
    }
}

fn list(folder: &DefinitionFolder, inputs: &mut Inputs, problems: &mut Vec<Problem>) -> Vec<PathBuf> {
    let wanted = |path: &Path| has_extension(path, &["md"]) && folder.holds.includes(&stem(path));
    let mut files = inputs.walk(&folder.path, folder.holds.depth(), wanted, problems);
    if let Some(place) = &folder.confined_to {
        files.retain(|path| {
            let stays = place.holds(path);
            if !stays {
                problems.push(problem(path, None, "leads out of the project"));
            }
            stays
        });
    }
    files
}
