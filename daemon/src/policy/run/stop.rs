//! Why a run has stopped. Only here does that become a sentence, a need, and the commands that go on.

use orchd_proto::rpc::{Need, Obstacle, RunState, RunStatus, StepStatus};

use super::Run;
use super::budget::ReachedCap;
use super::graph::NodeIndex;
use crate::policy::text::{as_sentence, gist};

/// A reason to stop that the attempts do not show.
#[derive(Debug, Clone, PartialEq)]
pub enum Halt {
    Paused(Pause),
    /// Cancelled, while its worker still runs the `always` steps.
    CleaningUp,
    Cancelled,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Pause {
    Budget(ReachedCap),
    /// It goes on if that conversation does.
    ConversationEnded,
    WorkerGone,
    /// Its worker gave it up, for this reason of its own.
    Released(String),
    /// Its worker met this error outside any step.
    WorkerFailed(String),
    NoProgress {
        reminders: u32,
    },
    Stalled {
        rounds: u32,
    },
}

#[derive(Debug)]
pub enum Stop<'a> {
    Paused(&'a Pause),
    NoDriver,
    /// It can go on, and `orchd work` will see to that.
    Queued,
    Failed(NodeIndex),
    Blocked(NodeIndex),
    Approval,
    /// It completed, but this step asks for changes.
    ChangesRequested {
        step: NodeIndex,
        redo: &'a str,
    },
}

impl Run {
    /// `None` while it runs, and when it has ended and needs nothing more.
    pub fn stop(&self) -> Option<Stop<'_>> {
        match self.status() {
            RunStatus::Running | RunStatus::Cancelled => None,
            RunStatus::Paused if self.progress.queued && !self.pause_needs_a_person() => Some(Stop::Queued),
            RunStatus::Paused => match &self.progress.halt {
                Some(Halt::Paused(pause)) => Some(Stop::Paused(pause)),
                Some(Halt::CleaningUp | Halt::Cancelled) | None => Some(Stop::NoDriver),
            },
            RunStatus::Failed => self.failed_steps().first().map(|&step| Stop::Failed(step)),
            RunStatus::Blocked => {
                // A step that only waits must not hide one that needs a person.
                let only_waits =
                    |&step: &NodeIndex| matches!(self.obstacle_of(step), Some(Obstacle::Wait { .. }));
                self.steps_that_are(StepStatus::Blocked).into_iter().min_by_key(only_waits).map(Stop::Blocked)
            }
            RunStatus::Waiting => Some(Stop::Approval),
            RunStatus::Completed => self.steps().into_iter().find_map(|step| match self.obstacle_of(step) {
                Some(Obstacle::Review { redo }) => Some(Stop::ChangesRequested { step, redo }),
                _ => None,
            }),
        }
    }

    /// The innermost steps whose failure holds the run up.
    pub(super) fn failed_steps(&self) -> Vec<NodeIndex> {
        let failed = self.live_steps().into_iter().filter(|&index| self.is_failure(index));
        failed.flat_map(|index| self.causes_of_failure(index)).collect()
    }

    fn obstacle_of(&self, index: NodeIndex) -> Option<&Obstacle> {
        self.nodes[index].current_attempt()?.obstacle.as_ref()
    }

    pub fn reason(&self) -> Option<String> {
        Some(match self.stop()? {
            Stop::Paused(Pause::Budget(cap)) => {
                format!("It reached its budget of {cap}; give it a larger one.")
            }
            Stop::Paused(Pause::ConversationEnded) => "Its conversation has ended.".to_owned(),
            Stop::Paused(Pause::WorkerGone) => "Its worker is gone.".to_owned(),
            Stop::Paused(Pause::Released(reason) | Pause::WorkerFailed(reason)) => reason.clone(),
            Stop::Paused(Pause::NoProgress { reminders }) => {
                format!("No step was completed in {reminders} reminders.")
            }
            Stop::Paused(Pause::Stalled { rounds }) => {
                format!("It stalled: {rounds} rounds in a row used no tool.")
            }
            Stop::Queued => "It waits in the queue.".to_owned(),
            Stop::NoDriver => "Nothing drives it.".to_owned(),
            Stop::Failed(step) | Stop::Blocked(step) => self.trouble_of(step),
            Stop::Approval => "A step waits for approval.".to_owned(),
            Stop::ChangesRequested { step, .. } => {
                format!("Step `{}` asks for changes.", self.nodes[step].id)
            }
        })
    }

    fn trouble_of(&self, index: NodeIndex) -> String {
        let node = &self.nodes[index];
        let error = node.current_attempt().and_then(|attempt| attempt.error.as_deref());
        let error = gist(error.unwrap_or("no reason was given"), 400);
        let rounds = match node.history.rounds_caused {
            0 => String::new(),
            1 => " It has sent the work back once, which is its limit.".to_owned(),
            rounds => format!(" It has sent the work back {rounds} times, which is its limit."),
        };
        let rounds = if node.standing.status == StepStatus::Failed { rounds } else { String::new() };
        format!("Step `{}` is {}: {}{rounds}", node.id, node.standing.status, as_sentence(&error))
    }

    pub fn need(&self) -> Option<Need> {
        Some(match self.stop()? {
            Stop::Queued => return None,
            Stop::Paused(Pause::Budget(_)) => Need::Budget,
            Stop::Paused(Pause::WorkerFailed(_)) => Need::Failure,
            Stop::Paused(_) | Stop::NoDriver if self.is_held_by_a_cap() => Need::Budget,
            Stop::Paused(
                Pause::ConversationEnded
                | Pause::WorkerGone
                | Pause::Released(_)
                | Pause::NoProgress { .. }
                | Pause::Stalled { .. },
            )
            | Stop::NoDriver => Need::Driver,
            Stop::Failed(step) | Stop::Blocked(step) => match self.obstacle_of(step) {
                Some(Obstacle::Permission { .. }) => Need::Permission,
                Some(Obstacle::Limit { .. }) => Need::Limit,
                Some(Obstacle::Wait { .. }) if self.progress.queued => return None,
                Some(Obstacle::Wait { .. }) => Need::Driver,
                Some(Obstacle::SignIn) => Need::SignIn,
                Some(Obstacle::Budget) => Need::Budget,
                Some(Obstacle::Review { .. }) => Need::Review,
                Some(Obstacle::ByHand { .. } | Obstacle::Conflict { .. } | Obstacle::Question) | None => {
                    Need::Failure
                }
            },
            Stop::Approval => Need::Approval,
            Stop::ChangesRequested { .. } => Need::Review,
        })
    }

    /// Whether a new driver would only meet the same pause.
    fn pause_needs_a_person(&self) -> bool {
        matches!(self.progress.halt, Some(Halt::Paused(Pause::Budget(_) | Pause::WorkerFailed(_))))
            || self.is_held_by_a_cap()
    }

    /// Whether a new driver could start nothing.
    fn is_held_by_a_cap(&self) -> bool {
        let ready = self.ready_steps();
        let is_held =
            |&index: &NodeIndex| self.cap_before(self.nodes[index].kind, self.progress.updated_at).is_some();
        !ready.is_empty() && ready.iter().take(MAX_LISTED).all(is_held)
    }

    /// The shell commands that go on from here: the approvals, then the ways to resume.
    pub fn next_commands(&self) -> Vec<String> {
        let resume = |flags: &[String]| [&[format!("orchd resume {}", self.id)], flags].concat().join(" ");
        let waits_only_for_approval = match self.stop() {
            None => return Vec::new(),
            Some(Stop::Queued) => return vec!["orchd work".to_owned()],
            Some(Stop::ChangesRequested { redo, .. }) => {
                return vec![resume(&[format!("--from {}", word(redo))])];
            }
            Some(Stop::Blocked(_)) if self.need().is_none() => return vec!["orchd work".to_owned()],
            Some(Stop::Approval) => true,
            Some(Stop::Paused(_) | Stop::NoDriver | Stop::Failed(_) | Stop::Blocked(_)) => false,
        };
        let mut commands = Vec::new();
        for index in self.steps_that_are(StepStatus::AwaitingApproval).into_iter().take(MAX_LISTED) {
            commands.push(format!("orchd approve {} {}", self.id, word(&self.nodes[index].id)));
        }
        // An answer carries the run on, and a resume without one would only wait again.
        // A worker that sleeps through a limit keeps its run, so a resume would be refused.
        let will_be_woken = self.state() == RunState::Asleep && self.worker().is_some();
        if waits_only_for_approval || will_be_woken {
            return commands;
        }

        // A resume that left a cap as it is would only pause again.
        let caps = self.reached_caps(self.progress.updated_at);
        let mut flags: Vec<_> = caps.into_iter().map(ReachedCap::raising_flag).collect();
        let mut by_hand = Vec::new();
        let stuck = [self.failed_steps(), self.steps_that_are(StepStatus::Blocked)].concat();
        let mut resuming_helps = stuck.is_empty();
        for index in stuck {
            match self.obstacle_of(index) {
                Some(Obstacle::ByHand { set, worth_retrying }) => {
                    resuming_helps |= worth_retrying;
                    let mut flags = vec![format!("--mark-complete {}", word(&self.nodes[index].id))];
                    flags.extend(set.iter().map(|pair| format!("--set {pair}")));
                    by_hand.push(resume(&flags));
                }
                Some(Obstacle::Permission { rules }) => {
                    resuming_helps = true;
                    for flag in rules.iter().map(|rule| format!("--allow-tool {}", word(rule))) {
                        if !flags.contains(&flag) {
                            flags.push(flag);
                        }
                    }
                }
                Some(
                    Obstacle::Limit { .. }
                    | Obstacle::Wait { .. }
                    | Obstacle::SignIn
                    | Obstacle::Question
                    | Obstacle::Budget
                    | Obstacle::Review { .. }
                    | Obstacle::Conflict { .. },
                )
                | None => resuming_helps = true,
            }
        }
        if resuming_helps {
            commands.push(resume(&flags));
        }
        commands.extend(by_hand.into_iter().take(MAX_LISTED));
        commands
    }
}

const MAX_LISTED: usize = 20;

/// The text as one word of a shell command.
fn word(text: &str) -> String {
    shlex::try_quote(&text.replace('\0', "")).unwrap_or_default().into_owned()
}
