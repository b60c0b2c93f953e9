//! Holding a conversation to its run when the model stops.

use orchd_proto::rpc::RunStatus;

use super::Run;
use super::stop::{Halt, Pause};
use crate::policy::continuation::{Limit, Pace};

#[derive(Debug, Clone, Default)]
pub struct Reminders {
    pub mode: ReminderMode,
    /// Counts the reminders since a step last completed.
    pub pace: Pace,
    /// The status that the user was last told of.
    pub told: Option<RunStatus>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ReminderMode {
    #[default]
    Active,
    /// The user stepped in, so the model is not pushed until it starts another step.
    Silenced,
}

/// What to do when the model that drives a run stops.
#[derive(Debug, PartialEq, Eq)]
pub enum AtStop {
    Nothing,
    /// Steps are ready, so the model must go on. This is the reminder's number.
    Remind(u32),
    /// The run has stopped since the user last heard of it.
    TellUser,
}

pub struct ReminderLimits {
    pub max_reminders: u32,
    pub stall_rounds: u32,
}

impl Run {
    pub fn model_stopped(&mut self, used_tools: bool, limits: &ReminderLimits) -> AtStop {
        let is_pushed = self.status() == RunStatus::Running
            && self.progress.reminders.mode == ReminderMode::Active
            && !self.ready_steps().is_empty();
        if is_pushed {
            let pace = &mut self.progress.reminders.pace;
            let pause = match pace.end_round(used_tools, limits.max_reminders, limits.stall_rounds) {
                Some(Limit::Capped) => Pause::NoProgress { reminders: limits.max_reminders },
                Some(Limit::Stalled) => Pause::Stalled { rounds: limits.stall_rounds },
                None => {
                    let number = pace.refused_stops;
                    self.progress.reminders.told = Some(RunStatus::Running);
                    return AtStop::Remind(number);
                }
            };
            self.progress.halt = Some(Halt::Paused(pause));
        }
        let status = self.status();
        let earlier = self.progress.reminders.told.replace(status);
        if status == RunStatus::Running || (earlier == Some(status) && !is_pushed) {
            AtStop::Nothing
        } else {
            AtStop::TellUser
        }
    }
}
