//! What one worker process has at hand while it drives a run.

use std::path::PathBuf;

use orchd_proto::settings::Runs;

use crate::lock::WorkerLock;
use crate::options::Options;
use crate::process::{Children, CommandRunner};
use crate::reporter::Reporter;
use crate::run_files::RunFiles;

pub struct Worker<'a> {
    pub children: Children,
    /// It is declared after the children, so that it is held until they have ended.
    pub lock: WorkerLock,
    pub options: Options,
    /// The settings, with the options applied.
    pub settings: Runs,
    pub files: RunFiles,
    pub reporter: &'a dyn Reporter,
}

impl Worker<'_> {
    pub fn commands_in(&self, dir: impl Into<PathBuf>) -> CommandRunner<'_> {
        CommandRunner::new(&self.children, &self.settings, dir.into())
    }
}
