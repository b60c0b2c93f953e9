//! The Ralph loop, and the limits on keeping a conversation going.

use orchd_proto::profile::Profile;
use orchd_proto::rpc::{self, DirectiveKind, LoopStatus};
use serde::{Deserialize, Serialize};

use super::message::message;
use super::{directive, promise};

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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Loop {
    #[serde(flatten)]
    pub view: rpc::Loop,
    #[serde(default)]
    pub pace: Pace,
    /// Whether its `--until` command has succeeded since the last edit.
    pub verified: bool,
    /// Paused only because its conversation ended, so it goes on if that conversation does.
    pub suspended: bool,
    /// Whether the conversation is yet to be told that it is no longer running.
    pub untold: bool,
    /// The main agent's tokens, and how far into the transcript they were counted.
    pub own_tokens: u64,
    pub transcript_offset: u64,
}

pub struct Round<'a> {
    pub last_message: &'a str,
    pub used_tools: bool,
    pub subagents_at_work: bool,
    pub stall_rounds: u32,
}

impl Loop {
    pub fn new(view: rpc::Loop, transcript_offset: u64) -> Self {
        Self {
            view,
            pace: Pace::default(),
            verified: false,
            suspended: false,
            untold: false,
            own_tokens: 0,
            transcript_offset,
        }
    }

    pub fn is_running(&self) -> bool {
        self.view.status == LoopStatus::Running
    }

    /// A paused loop has not ended, since it can be resumed.
    pub fn has_ended(&self) -> bool {
        !matches!(self.view.status, LoopStatus::Running | LoopStatus::Paused)
    }

    pub fn halt(&mut self, status: LoopStatus, reason: impl Into<String>) {
        (self.view.status, self.view.reason) = (status, Some(reason.into()));
        (self.untold, self.suspended) = (true, false);
    }

    pub fn resume(&mut self) {
        (self.view.status, self.view.reason) = (LoopStatus::Running, None);
        (self.untold, self.suspended, self.pace.idle_rounds) = (false, false, 0);
    }

    /// Ends the loop if the message gives the promise, and its condition is met.
    pub fn accept_promise(&mut self, last_message: &str) -> bool {
        let kept = promise::is_stated(last_message, &self.view.promise)
            && (self.verified || self.view.until.is_none());
        if kept {
            self.halt(LoopStatus::Done, "the promise was given");
        }
        kept
    }

    /// Answers a stop with the next round's prompt, or lets it happen.
    pub fn on_stop(&mut self, round: &Round, host: &Profile) -> Option<String> {
        if !round.subagents_at_work && self.accept_promise(round.last_message) {
            return None;
        }
        if let Some(budget) = self.view.token_budget.filter(|&budget| self.view.tokens >= budget) {
            self.halt(LoopStatus::Capped, format!("it used {} of its {budget} tokens", self.view.tokens));
            return None;
        }
        if round.subagents_at_work {
            return None;
        }
        let cap = self.view.max_rounds;
        match self.pace.end_round(round.used_tools, cap.saturating_sub(1), round.stall_rounds) {
            Some(Limit::Capped) => {
                self.halt(LoopStatus::Capped, format!("it reached its cap of {cap} rounds"))
            }
            Some(Limit::Stalled) => {
                self.halt(LoopStatus::Stalled, format!("{} rounds in a row used no tool", round.stall_rounds))
            }
            None => self.view.round += 1,
        }
        self.is_running()
            .then(|| self.prompt(promise::is_stated(round.last_message, &self.view.promise), host))
    }

    pub fn prompt(&self, promised_too_soon: bool, host: &Profile) -> String {
        let rpc::Loop { task, until, promise, round, max_rounds, .. } = &self.view;
        let body = message!("loop_round", "host": host.words, "task": task, "until": until, "promise": promise, "unverified": promised_too_soon);
        directive::format(DirectiveKind::RalphLoop, Some((*round, *max_rounds)), &body)
    }

    /// One line for the user.
    pub fn describe(&self) -> String {
        let rpc::Loop { status, round, max_rounds, reason, .. } = &self.view;
        let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let way_on = if *status == LoopStatus::Paused { " Go on with `/orch:loop --resume`." } else { "" };
        format!("orchd: the loop is {status} at round {round}/{max_rounds}{reason}.{way_on}")
    }
}
