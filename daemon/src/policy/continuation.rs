//! The limits on keeping a conversation going, which a loop and a run's reminders share.

use serde::{Deserialize, Serialize};

/// Counts the stops that orchd has refused.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Pace {
    pub refused_stops: u32,
    idle_rounds: u32,
}

pub enum Limit {
    Capped,
    Stalled,
}

impl Pace {
    /// A fresh start: the rounds without a tool are counted from none again.
    pub fn forget_idle_rounds(&mut self) {
        self.idle_rounds = 0;
    }

    /// Counts a round that has ended, and says which limit forbids another.
    pub fn end_round(&mut self, used_tools: bool, max_refusals: u32, stall_rounds: u32) -> Option<Limit> {
        self.idle_rounds = if used_tools { 0 } else { self.idle_rounds + 1 };
        if self.refused_stops >= max_refusals {
            Some(Limit::Capped)
        } else if self.idle_rounds >= stall_rounds.max(1) {
            Some(Limit::Stalled)
        } else {
            self.refused_stops += 1;
            None
        }
    }
}

pub struct Round<'a> {
    pub last_message: &'a str,
    pub used_tools: bool,
    /// Whether a subagent, or a command that orchd waits for, will wake the main agent.
    pub awaits_work: bool,
    pub stall_rounds: u32,
}
