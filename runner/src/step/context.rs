//! What one attempt at a step has at hand.

use std::path::{Path, PathBuf};

use orchd_hosts::headless::HeadlessHost;
use orchd_hosts::headless_host;
use orchd_proto::envelope::{RUN_VARIABLE, STEP_VARIABLE};
use orchd_proto::pipeline::Budget;
use orchd_proto::rpc::{AttemptStatus, Claim};

use crate::models::Models;
use crate::process::{AttemptLog, CommandRunner};
use crate::text::{one_line, sanitized};
use crate::trees::Workplaces;
use crate::worker::Worker;

const STATE_VARIABLE: &str = "ORCHD_STATE";
const BASE_VARIABLE: &str = "ORCHD_BASE";

/// What stays the same while one worker drives a run.
pub struct RunFacts {
    pub id: String,
    pub budget: Budget,
    pub models: Models,
    pub workplaces: Workplaces,
}

pub struct StepContext<'a> {
    pub worker: &'a Worker<'a>,
    pub run: &'a RunFacts,
    /// The step's id in the run. For an item or a nested step, its definition has another.
    pub step_id: &'a str,
    pub claim: &'a Claim,
    pub commands: CommandRunner<'a>,
}

impl<'a> StepContext<'a> {
    pub fn new(
        worker: &'a Worker,
        run: &'a RunFacts,
        step_id: &'a str,
        claim: &'a Claim,
    ) -> anyhow::Result<Self> {
        let mut commands =
            worker.commands_in(run.workplaces.step_dir(&claim.worktrees, claim.cwd.as_deref())?);
        commands.log = AttemptLog::open(&worker.files.log(step_id, claim.attempt))?;
        if let Some(seconds) = claim.definition.timeout {
            commands.set_timeout(seconds);
        }
        commands.env = claim.env.iter().map(|(name, value)| (name.clone(), value.into())).collect();
        commands.env.extend([
            (RUN_VARIABLE.to_owned(), run.id.clone().into()),
            (STEP_VARIABLE.to_owned(), step_id.into()),
            (STATE_VARIABLE.to_owned(), worker.files.state_file().into()),
        ]);
        if let Some(commit) = run.workplaces.base_commit(&claim.worktrees)? {
            commands.env.push((BASE_VARIABLE.to_owned(), commit.into()));
        }
        Ok(Self { worker, run, step_id, claim, commands })
    }

    /// The coding agent of this attempt.
    pub fn host(&self) -> &'static dyn HeadlessHost {
        headless_host(self.claim.host)
    }

    /// Whether the attempt before this one was cut short on another host, whose session cannot be resumed.
    pub fn follows_another_host(&self) -> bool {
        let Some(earlier) = &self.claim.earlier else { return false };
        let is_cut_short =
            matches!(earlier.outcome.status, AttemptStatus::Blocked | AttemptStatus::Interrupted);
        is_cut_short && earlier.outcome.host.as_ref().is_some_and(|host| *host != self.claim.host.to_string())
    }

    pub fn show_activity(&self, activity: &str) {
        self.worker.reporter.step_activity(self.step_id, &one_line(&sanitized(activity), 200));
    }

    /// The log of the attempt before this one, if that failed.
    pub fn failed_attempts_log(&self) -> Option<PathBuf> {
        let earlier = self.claim.earlier.as_ref()?;
        let log = self.worker.files.log(self.step_id, earlier.number);
        if earlier.outcome.status != AttemptStatus::Failed || !log.exists() {
            return None;
        }
        Some(log)
    }

    /// The full paths of those `files` that exist in the step's folder.
    pub fn existing_files(&self, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<String> {
        let dir = &self.commands.dir;
        let paths = files.into_iter().map(|file| dir.join(file));
        let kept = paths.filter(|path| path.starts_with(dir) && path.exists());
        kept.map(|path| path.display().to_string()).collect()
    }
}
