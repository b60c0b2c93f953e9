//! The four kinds of issue step, and what an attempt at one has at hand.

use orchd_proto::pipeline::{Step, Uses};
use orchd_proto::rpc::{Obstacle, Run};
use orchd_proto::settings::Runs;

use super::ticket::Ticket;
use crate::git::Worktree;
use crate::github::GitHub;
use crate::process::CommandRunner;
use crate::step::StepContext;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Plan,
    Build,
    PullRequest,
    Review,
}

pub struct IssueStep<'a> {
    pub phase: Phase,
    pub context: &'a StepContext<'a>,
    pub commands: &'a CommandRunner<'a>,
    /// The run as it was before the step was claimed.
    pub run: &'a Run,
    pub ticket: &'a Ticket,
    pub worktree: &'a Worktree,
}

impl<'a> IssueStep<'a> {
    pub fn github(&self) -> GitHub<'a> {
        GitHub::new(self.commands, &self.ticket.github_host)
    }

    /// The argument of a project's own command that works from the issue.
    pub fn issue_argument(&self) -> String {
        self.ticket.issue_number.map(|number| number.to_string()).unwrap_or_default()
    }

    pub fn push(&self) -> anyhow::Result<()> {
        self.worktree.push(self.commands, &self.ticket.push_remote)?;
        Worktree::note_seen(self.commands, "HEAD")
    }
}

impl Phase {
    pub fn of(step: &Step) -> Option<Self> {
        match step.uses? {
            Uses::IssuePlan | Uses::TaskPlan => Some(Self::Plan),
            Uses::IssueBuild => Some(Self::Build),
            Uses::IssuePullRequest => Some(Self::PullRequest),
            Uses::IssueReview => Some(Self::Review),
            Uses::Checks | Uses::PullInspect | Uses::PullFix | Uses::PullPush | Uses::PullWait => None,
        }
    }

    /// The values that a person has to give after doing the step by hand.
    pub fn values_by_hand(self) -> Vec<String> {
        match self {
            Self::Plan => vec!["plan_file=PATH".to_owned()],
            Self::Build => Vec::new(),
            Self::PullRequest => vec!["pr_number=NUMBER".to_owned()],
            Self::Review => vec!["review_status=VERDICT".to_owned()],
        }
    }

    /// The obstacle of an attempt that only a person can finish.
    pub fn by_hand(self) -> Obstacle {
        Obstacle::ByHand { set: self.values_by_hand(), worth_retrying: false }
    }

    /// The obstacle of an attempt that another attempt or a person may finish.
    pub fn retry_or_by_hand(self) -> Obstacle {
        Obstacle::ByHand { set: self.values_by_hand(), worth_retrying: true }
    }

    /// A build may run the checks that will judge it.
    pub fn allowed_commands(self, settings: &Runs) -> Vec<String> {
        match self {
            Self::Build => settings.checks.values().cloned().collect(),
            Self::Plan | Self::PullRequest | Self::Review => Vec::new(),
        }
    }
}
