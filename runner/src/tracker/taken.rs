//! The list of the issues that were taken. It outlasts their runs, which retention and `forget` remove.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orchd_proto::home::open_lock;
use orchd_proto::rpc::{Run, RunSearch};
use serde::{Deserialize, Serialize};

use crate::daemon::Daemon;
use crate::process::CommandRunner;
use crate::run_files::{Durability, read_json, write_json};

pub struct TakenList {
    /// By the number.
    pub entries: BTreeMap<u64, Taken>,
    file: PathBuf,
    /// Two trackers of one repository would otherwise both take an issue.
    _lock: File,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Taken {
    pub label: String,
    #[serde(flatten)]
    pub stage: Stage,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Stage {
    Queued { run_id: String, has_ended: bool },
    Starting(Start),
}

/// A start is noted before it is made, so that its run can be found after a kill.
#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub cwd: PathBuf,
    pub pipeline: String,
    pub task: String,
}

impl TakenList {
    /// Waits for its turn, which lasts until the list is dropped.
    pub fn open(dir: &Path, commands: &CommandRunner) -> anyhow::Result<Self> {
        let lock = open_lock(&dir.join("lock"))?;
        while lock.try_lock().is_err() {
            commands.sleep(Duration::from_millis(200))?;
        }
        let file = dir.join("taken.json");
        Ok(Self { entries: read_json(&file)?.unwrap_or_default(), file, _lock: lock })
    }

    pub fn set(&mut self, number: u64, label: &str, stage: Stage) -> anyhow::Result<()> {
        self.entries.insert(number, Taken { label: label.to_owned(), stage });
        write_json(&self.file, &self.entries, Durability::Synced)
    }

    pub fn remove(&mut self, number: u64) -> anyhow::Result<()> {
        self.entries.remove(&number);
        write_json(&self.file, &self.entries, Durability::Synced)
    }
}

impl Start {
    /// The latest run of its pipeline on its task.
    pub fn run(&self, daemon: &mut Daemon) -> anyhow::Result<Option<Box<Run>>> {
        let search = RunSearch {
            cwd: Some(self.cwd.clone()),
            query: Some(self.task.clone()),
            with_steps: true,
            ..RunSearch::default()
        };
        // A summary has only the start of a task.
        let mut runs = daemon.call(&search)?.runs.into_iter().filter_map(|summary| summary.run);
        Ok(runs.find(|run| run.task == self.task && run.pipeline == self.pipeline))
    }
}
