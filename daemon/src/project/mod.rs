//! Reads the user's files.
//!
//! Each part of a project is loaded on first use, under its own lock, and again once a file behind it has
//! changed. A guard check therefore reads only the settings, and a slow project stalls no other.

mod cache;
mod context;
mod git;
mod library;
mod pipelines;
mod place;
pub mod reports;
mod settings;
mod text;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchd_proto::home::Home;
use orchd_proto::pipeline::Pipeline;
use orchd_proto::rpc::{PipelineEntry, Problem};
use orchd_proto::settings::Settings;
use parking_lot::Mutex;

use crate::host;
use cache::{Cached, Recent};
pub use context::Stack;
use library::{Libraries, Sources};
pub use library::{Library, agent_fields};
pub use pipelines::{PipelineSet, host_objection, objection_to_dollar_cap, pipeline_version};
pub use place::{ProjectLocation, locate};
pub use settings::Config;
pub use text::read_text;

const CACHED_PROJECTS: usize = 32;

pub struct Projects {
    user: Arc<User>,
    user_settings: Cached<Settings>,
    open: Mutex<Recent<ProjectLocation, Arc<Project>>>,
}

/// What all projects share.
struct User {
    home: Home,
    /// The host's folder for the user.
    host_dir: Option<PathBuf>,
    libraries: Libraries,
}

/// One checkout of a project.
pub struct Project {
    pub place: ProjectLocation,
    user: Arc<User>,
    config: Cached<Config>,
    sources: Cached<Sources>,
    pipelines: Cached<PipelineSet>,
    rules: Cached<Vec<String>>,
    stack: Cached<Stack>,
}

impl Projects {
    pub fn new(home: &Home) -> Self {
        Self::with_host_dir(home, host::paths::user_dir())
    }

    fn with_host_dir(home: &Home, host_dir: Option<PathBuf>) -> Self {
        let user = Arc::new(User { home: home.clone(), host_dir, libraries: Libraries::default() });
        Self { user, user_settings: Cached::default(), open: Mutex::default() }
    }

    /// The project that `folder` is in. The folder need not exist.
    pub fn open(&self, folder: &Path) -> Arc<Project> {
        let place = locate(folder);
        let mut open = self.open.lock();
        let project = open.get_or_insert(&place, || {
            Arc::new(Project {
                place: place.clone(),
                user: self.user.clone(),
                config: Cached::default(),
                sources: Cached::default(),
                pipelines: Cached::default(),
                rules: Cached::default(),
                stack: Cached::default(),
            })
        });
        open.truncate(CACHED_PROJECTS);
        project
    }

    /// The built-in settings with the user's on top.
    pub fn user_settings(&self) -> Arc<Settings> {
        self.user_settings.get(|inputs| settings::load_for_user(&self.user.home, inputs))
    }
}

impl Project {
    pub fn config(&self) -> Arc<Config> {
        self.config.get(|inputs| settings::load(&self.user.home, &self.place, inputs))
    }

    pub fn library(&self) -> Arc<Library> {
        let config = self.config();
        let sources = self.sources.get_built_on(config.edition, |inputs| {
            Sources::find(&self.place, self.user.host_dir.as_deref(), &config, inputs)
        });
        self.user.libraries.get(&sources)
    }

    pub fn pipelines(&self) -> Arc<PipelineSet> {
        let library = self.library();
        self.pipelines.get_built_on(library.edition, |inputs| {
            pipelines::load(&self.user.home, &self.place, &library.catalog, inputs)
        })
    }

    /// Checks one pipeline file, wherever it is. A relative path starts at the checkout's top.
    pub fn check_pipeline(&self, path: &Path) -> (Option<PipelineEntry>, Vec<Problem>) {
        let path = self.place.root.join(path);
        pipelines::check_file(
            &path,
            &self.user.home,
            &self.place,
            &self.library().catalog,
            &self.pipelines().entries,
        )
    }

    /// What is wrong with a pipeline that has no file.
    pub fn check_definition(&self, pipeline: &Pipeline) -> Vec<String> {
        pipelines::check_definition(pipeline, &self.place, &self.library().catalog, &self.pipelines().entries)
    }

    /// The standing orders in the user's and the project's files of rules.
    pub fn rules(&self) -> Arc<Vec<String>> {
        self.rules.get(|inputs| context::rules(&self.place, self.user.host_dir.as_deref(), inputs))
    }

    pub fn stack(&self) -> Arc<Stack> {
        self.stack.get(|inputs| context::stack(&self.place.root, inputs))
    }

    /// The path from the checkout's top, and the text, of an issue's file in `docs/issues/`.
    pub fn issue_file(&self, number: u64) -> Option<(String, String)> {
        context::issue_file(&self.place, number)
    }
}

fn problem(path: &Path, line: Option<usize>, message: impl Into<String>) -> Problem {
    // A path that is not UTF-8 could not be sent as JSON.
    Problem { path: path.to_string_lossy().into_owned().into(), line, message: message.into() }
}

/// The command that runs the tests of the checkout at `root`, as far as its manifests tell.
pub fn test_command(root: &Path) -> Option<String> {
    context::stack(root, &mut cache::Inputs::default()).test_command
}

#[cfg(test)]
mod tests;
