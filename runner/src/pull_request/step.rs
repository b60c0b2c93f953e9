//! The four kinds of step on a pull request, and what an attempt at one has at hand.

use anyhow::{Context, bail};
use orchd_proto::pipeline::{Step, Uses};
use orchd_proto::rpc::{Run, StepStatus};
use orchd_proto::settings::Runs;
use serde_json::{Value, json};

use crate::error::StepError;
use crate::git::Worktree;
use crate::github::{GitHub, HeadRemote, Pull};
use crate::process::CommandRunner;
use crate::step::StepContext;
use crate::uses::{output_using, steps_using};
use crate::workflow::{Fields, StepOutline};

#[derive(Clone, Copy)]
pub enum Phase {
    Inspect,
    Fix,
    Push,
    Wait,
}

pub struct Target<'a> {
    pub host: &'a str,
    /// `OWNER/NAME` of the repository that the pull request goes to.
    pub repository: &'a str,
    pub base_remote: &'a str,
    pub number: u64,
    pub worktree: &'a Worktree,
}

pub struct PullStep<'a> {
    pub context: &'a StepContext<'a>,
    /// The run as it was before the step was claimed.
    pub run: &'a Run,
    pub target: Target<'a>,
}

impl Phase {
    pub fn of(step: &Step) -> Option<Self> {
        match step.uses? {
            Uses::PullInspect => Some(Self::Inspect),
            Uses::PullFix => Some(Self::Fix),
            Uses::PullPush => Some(Self::Push),
            Uses::PullWait => Some(Self::Wait),
            Uses::Checks
            | Uses::IssuePlan
            | Uses::IssueBuild
            | Uses::IssuePullRequest
            | Uses::IssueReview
            | Uses::TaskPlan => None,
        }
    }

    /// A person who completes a look by hand takes the pull request for ready.
    pub fn complete_by_hand(self, mut given: Fields) -> Fields {
        match self {
            Self::Inspect | Self::Wait => _ = given.entry("ready").or_insert(json!(true)),
            Self::Fix | Self::Push => {}
        }
        given
    }

    pub fn preview(self, settings: &Runs) -> StepOutline {
        let look = "gh api  # the pull request, its checks and its reviews, until there is news".to_owned();
        let (commands_before, commands_after) = match self {
            Self::Inspect | Self::Wait => (vec![look], vec![]),
            Self::Fix => (
                vec!["git merge  # the base, if it conflicts".to_owned()],
                ["git commit  # what is left".to_owned()]
                    .into_iter()
                    .chain(settings.checks.values().cloned())
                    .collect(),
            ),
            Self::Push => {
                (vec!["git push".to_owned(), "gh api --method POST  # each answer".to_owned()], vec![])
            }
        };
        StepOutline { commands_before, slash_command: None, commands_after }
    }
}

impl Target<'_> {
    /// The API's path to something of the repository.
    pub(super) fn path(&self, below: &str) -> String {
        format!("repos/{}/{below}", self.repository)
    }

    /// The pull request, which is open or merged.
    pub(super) fn pull(&self, github: &GitHub) -> anyhow::Result<Pull> {
        let pull: Pull = github.get(&self.path(&format!("pulls/{}", self.number)))?;
        if pull.state != "open" && pull.merged_at.is_none() {
            let url = &pull.html_url;
            bail!(StepError::blocked(format!("{url} was closed. To go on, reopen it: gh pr reopen {url}")));
        }
        Ok(pull)
    }

    pub(super) fn head_remote(&self, commands: &CommandRunner, pull: &Pull) -> anyhow::Result<HeadRemote> {
        let head = pull.head.repo.as_ref().context("the pull request's fork was deleted")?;
        HeadRemote::find(commands, &head.full_name, self.repository, self.base_remote)
    }
}

impl<'a> PullStep<'a> {
    /// Runs commands at the top of the worktree.
    pub(super) fn inside(&self) -> CommandRunner<'a> {
        self.context.commands.in_dir(&self.target.worktree.path)
    }

    /// What `pr.inspect` found in this round.
    pub(super) fn findings(&self) -> &'a Value {
        output_using(self.run, &[Uses::PullInspect])
    }
}

/// What the latest look at the pull request saw, for the run's summary.
pub fn notes(run: &Run) -> Vec<String> {
    let mut looks = steps_using(run, &[Uses::PullInspect, Uses::PullWait]);
    looks.retain(|step| matches!(step.status, StepStatus::Completed | StepStatus::Failed));
    let output = looks.last().and_then(|step| step.attempts.last()?.outcome.output.as_ref());
    let lines = output.and_then(|output| output["summary"].as_array());
    lines.into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}
