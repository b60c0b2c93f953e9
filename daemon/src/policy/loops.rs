//! A loop: the same task, given again at each stop until the promise or a limit ends it.

use jiff::Timestamp;
use orchd_proto::profile::Profile;
use orchd_proto::rpc::{self, DirectiveKind, LoopStatus};

use super::continuation::{Limit, Pace, Round};
use super::directive;
use super::ids::{SessionId, ToolUseId};
use super::message::message;
use super::promise::{self, Promise};

const CLEARED: &str = "its conversation was cleared";

#[derive(Debug, Clone)]
pub struct Loop {
    pub session_id: SessionId,
    pub started_at: Timestamp,
    pub goal: Goal,
    pub state: LoopState,
    pub round: u32,
    pub pace: Pace,
    /// Whether its `--until` command has succeeded since the last edit.
    pub verified: bool,
    /// The call that runs that command in the background, unless an edit has followed it.
    pub until_call: Option<ToolUseId>,
    /// Whether the user is yet to be told that it is no longer running.
    pub notice_due: bool,
    /// The tokens of the main agent and its subagents together.
    pub tokens: u64,
    /// The main agent's tokens, and how far into the transcript they were counted.
    pub own_tokens: u64,
    pub transcript_offset: u64,
}

/// What the user asked for.
#[derive(Debug, Clone)]
pub struct Goal {
    pub task: String,
    pub until: Option<String>,
    pub promise: String,
    pub max_rounds: u32,
    pub token_budget: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LoopState {
    Running,
    /// Its conversation ended. It goes on by itself if that conversation is resumed.
    Suspended {
        reason: String,
    },
    /// It goes on only when the user says so.
    Paused {
        reason: String,
    },
    Done,
    Capped {
        reason: String,
    },
    Stalled {
        reason: String,
    },
    Cancelled,
}

impl LoopState {
    pub fn status(&self) -> LoopStatus {
        match self {
            Self::Running => LoopStatus::Running,
            Self::Suspended { .. } | Self::Paused { .. } => LoopStatus::Paused,
            Self::Done => LoopStatus::Done,
            Self::Capped { .. } => LoopStatus::Capped,
            Self::Stalled { .. } => LoopStatus::Stalled,
            Self::Cancelled => LoopStatus::Cancelled,
        }
    }

    /// Why it is not running.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Running => None,
            Self::Done => Some("the promise was given"),
            Self::Cancelled => Some("the user cancelled it"),
            Self::Suspended { reason }
            | Self::Paused { reason }
            | Self::Capped { reason }
            | Self::Stalled { reason } => Some(reason),
        }
    }
}

impl Loop {
    pub fn new(session_id: SessionId, goal: Goal, now: Timestamp, transcript_offset: u64) -> Self {
        Self {
            session_id,
            started_at: now,
            goal,
            state: LoopState::Running,
            round: 1,
            pace: Pace::default(),
            verified: false,
            until_call: None,
            notice_due: false,
            tokens: 0,
            own_tokens: 0,
            transcript_offset,
        }
    }

    pub fn is_running(&self) -> bool {
        self.state == LoopState::Running
    }

    pub fn is_suspended(&self) -> bool {
        matches!(self.state, LoopState::Suspended { .. })
    }

    /// A paused loop has not ended, since it can be resumed.
    pub fn has_ended(&self) -> bool {
        !matches!(self.state.status(), LoopStatus::Running | LoopStatus::Paused)
    }

    fn halt(&mut self, state: LoopState) {
        self.state = state;
        self.notice_due = true;
    }

    pub fn pause(&mut self, reason: &str) {
        self.halt(LoopState::Paused { reason: reason.to_owned() });
    }

    pub fn cancel(&mut self) {
        self.halt(LoopState::Cancelled);
    }

    /// Its conversation has ended, by `/clear` or otherwise.
    pub fn suspend(&mut self, cleared: bool) {
        let reason = if cleared { CLEARED } else { "its conversation ended" };
        self.halt(LoopState::Suspended { reason: reason.to_owned() });
    }

    /// Follows a `/clear`. The new conversation knows nothing of the task, so the user must resume it.
    pub fn move_to(&mut self, successor: SessionId) {
        self.pause(CLEARED);
        self.session_id = successor;
        self.transcript_offset = 0;
    }

    pub fn resume(&mut self) {
        self.state = LoopState::Running;
        self.notice_due = false;
        self.pace.forget_idle_rounds();
    }

    /// Ends the loop if the message gives the promise, and its condition is met.
    pub fn accept_promise(&mut self, last_message: &str) -> bool {
        let kept = promise::read(last_message, &self.goal.promise) == Promise::Given
            && (self.verified || self.goal.until.is_none());
        if kept {
            self.halt(LoopState::Done);
        }
        kept
    }

    /// Answers a stop with the next round's prompt, or lets it happen.
    pub fn on_stop(&mut self, round: &Round, host: &Profile) -> Option<String> {
        if !round.awaits_work && self.accept_promise(round.last_message) {
            return None;
        }
        if let Some(budget) = self.goal.token_budget
            && self.tokens >= budget
        {
            self.halt(LoopState::Capped {
                reason: format!("it used {} of its {budget} tokens", self.tokens),
            });
            return None;
        }
        if round.awaits_work {
            return None;
        }
        let cap = self.goal.max_rounds;
        let state = match self.pace.end_round(round.used_tools, cap.saturating_sub(1), round.stall_rounds) {
            Some(Limit::Capped) => {
                LoopState::Capped { reason: format!("it reached its cap of {cap} rounds") }
            }
            Some(Limit::Stalled) => {
                LoopState::Stalled { reason: format!("{} rounds in a row used no tool", round.stall_rounds) }
            }
            None => {
                self.round += 1;
                return Some(self.prompt(promise::read(round.last_message, &self.goal.promise), host));
            }
        };
        self.halt(state);
        None
    }

    /// `last` is what the message that ended the round before made of the promise.
    pub fn prompt(&self, last: Promise, host: &Profile) -> String {
        let Goal { task, until, promise, max_rounds, .. } = &self.goal;
        let body = message!(
            "loop_round",
            "host": host.words,
            "task": task,
            "until": until,
            "promise": promise,
            "unverified": last == Promise::Given,
            "misplaced": last == Promise::Misplaced,
        );
        directive::format(DirectiveKind::RalphLoop, Some((self.round, *max_rounds)), &body)
    }

    /// One line for the user.
    pub fn describe(&self) -> String {
        let (status, round, max_rounds) = (self.state.status(), self.round, self.goal.max_rounds);
        let reason = self.state.reason().map(|reason| format!(": {reason}")).unwrap_or_default();
        let way_on = if status == LoopStatus::Paused { " Go on with `/orch:loop --resume`." } else { "" };
        format!("orchd: the loop is {status} at round {round}/{max_rounds}{reason}.{way_on}")
    }

    pub fn view(&self) -> rpc::Loop {
        let Goal { task, until, promise, max_rounds, token_budget } = self.goal.clone();
        rpc::Loop {
            session_id: self.session_id.to_string(),
            task,
            status: self.state.status(),
            reason: self.state.reason().map(str::to_owned),
            round: self.round,
            max_rounds,
            tokens: self.tokens,
            token_budget,
            until,
            promise,
            started_at: self.started_at,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::PROFILE;

    const PROMISE: &str = "<promise>DONE</promise>";

    fn new_loop(max_rounds: u32, until: Option<&str>) -> Loop {
        let goal = Goal {
            task: "fix it".into(),
            until: until.map(str::to_owned),
            promise: "DONE".into(),
            max_rounds,
            token_budget: None,
        };
        Loop::new(SessionId::new("s1"), goal, Timestamp::UNIX_EPOCH, 70)
    }

    /// Each stop is its last message, and whether a tool was used before it.
    #[track_caller]
    fn check(mut subject: Loop, stops: &[(&str, bool)], status: LoopStatus, round: u32) {
        for &(last_message, used_tools) in stops {
            let stop = Round { last_message, used_tools, awaits_work: false, stall_rounds: 2 };
            let prompt = subject.on_stop(&stop, &PROFILE);
            assert_eq!(prompt.is_some(), subject.is_running());
        }
        assert_eq!((subject.state.status(), subject.round), (status, round));
        assert_eq!(subject.notice_due, !subject.is_running());
    }

    #[test]
    fn stops_lead_to_the_next_round_or_to_an_end() {
        check(new_loop(5, None), &[("On.", true)], LoopStatus::Running, 2);
        check(new_loop(5, None), &[("On.", true), (PROMISE, true)], LoopStatus::Done, 2);
        check(new_loop(2, None), &[("On.", true), ("On.", true)], LoopStatus::Capped, 2);
        check(new_loop(5, None), &[("On.", false), ("On.", false)], LoopStatus::Stalled, 2);
        check(new_loop(5, Some("make test")), &[(PROMISE, true)], LoopStatus::Running, 2);
        check(
            Loop { verified: true, ..new_loop(5, Some("make test")) },
            &[(PROMISE, true)],
            LoopStatus::Done,
            1,
        );
    }

    #[test]
    fn a_loop_that_follows_a_clear_waits_for_the_user() {
        let mut subject = new_loop(5, None);
        subject.suspend(true);
        assert!(subject.is_suspended());
        subject.move_to(SessionId::new("s2"));
        assert_eq!(subject.state, LoopState::Paused { reason: CLEARED.into() });
        assert_eq!((&*subject.session_id, subject.transcript_offset), ("s2", 0));
    }
}
