//! A project's files, for a call that reads them outside a transaction.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use orchd_proto::settings::Settings;

use crate::policy::catalog::Catalog;
use crate::project::{Config, Library, PipelineSet, Project};

/// A project's files as they are for one call. Each part is read at most once.
pub struct Files {
    pub project: Arc<Project>,
    pub config: Arc<Config>,
    library: OnceCell<Arc<Library>>,
    pipelines: OnceCell<Arc<PipelineSet>>,
}

impl Files {
    pub fn new(project: Arc<Project>) -> Self {
        Self { config: project.config(), project, library: OnceCell::new(), pipelines: OnceCell::new() }
    }

    /// The path that names the project.
    pub fn key(&self) -> &Path {
        &self.project.place.project
    }

    pub fn settings(&self) -> &Settings {
        &self.config.settings
    }

    pub fn library(&self) -> &Library {
        self.library.get_or_init(|| self.project.library())
    }

    pub fn catalog(&self) -> &Catalog {
        &self.library().catalog
    }

    pub fn pipelines(&self) -> &PipelineSet {
        self.pipelines.get_or_init(|| self.project.pipelines())
    }
}
