//! The host's session of an attempt, kept in a file so that the next attempt can go on with it.
//!
//! The daemon would not do as its keeper, since a worker that is killed reports nothing.

use std::fs;
use std::path::PathBuf;

use orchd_hosts::headless::{Ending, Prompt};
use orchd_proto::host::Host;
use orchd_proto::rpc::{AttemptStatus, Outcome};
use serde::{Deserialize, Serialize};

use super::context::StepContext;
use crate::run_files::{Durability, write_json};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HostSession {
    /// None until the agent has done something that is worth keeping.
    pub id: Option<String>,
    /// Only this host can resume it.
    host: Host,
    /// A digest of the prompt that it works on.
    prompt: u64,
    /// Whether the agent has had its say, or has failed for good. A new attempt then starts afresh.
    is_over: bool,
    /// What the run's attempts have been charged for it.
    tokens: u64,
    cost_usd: f64,
}

impl HostSession {
    /// The session of the attempt before, if that was cut short on the same host. Otherwise a new one.
    pub fn of_earlier_attempt(context: &StepContext) -> Self {
        let fresh = Self { host: context.claim.host, ..Self::default() };
        let Some(earlier) = &context.claim.earlier else { return fresh };
        let bytes = fs::read(path(context, earlier.number)).unwrap_or_default();
        let session: Self = serde_json::from_slice(&bytes).unwrap_or_default();
        let has_ended = session.is_over && earlier.outcome.status != AttemptStatus::Interrupted;
        if has_ended || session.host != fresh.host {
            return fresh;
        }
        Self { is_over: false, ..session }
    }

    /// Notes the prompt, and says whether the session has had another so far.
    pub fn set_prompt(&mut self, prompt: &Prompt) -> bool {
        let (Prompt::Text(text) | Prompt::SlashCommand(text)) = prompt;
        let digest = twox_hash::XxHash3_64::oneshot(text.as_bytes());
        std::mem::replace(&mut self.prompt, digest) != digest
    }

    /// Leaves the session, so that the next invocation starts a new one.
    pub fn abandon(&mut self) {
        *self = Self { host: self.host, prompt: self.prompt, ..Self::default() };
    }

    pub fn close(&mut self) {
        self.is_over = true;
    }

    /// Adds what one invocation used to `outcome`. The host's own figures cover the whole session.
    pub fn charge(&mut self, ending: &Ending, outcome: &mut Outcome) {
        let whole_tokens = ending.session_usage.map_or(0, |usage| usage.tokens);
        let tokens = whole_tokens.saturating_sub(self.tokens).max(ending.tokens);
        self.tokens += tokens;
        outcome.tokens += tokens;
        if let Some(whole_cost) = ending.session_usage.and_then(|usage| usage.cost_usd) {
            // A host that was killed has lost its count, and starts again from nothing.
            outcome.cost_usd +=
                if whole_cost < self.cost_usd { whole_cost } else { whole_cost - self.cost_usd };
            self.cost_usd = whole_cost;
        }
        outcome.cost_unknown = outcome.tokens > 0 && outcome.cost_usd == 0.0;
    }

    pub fn save(&self, context: &StepContext) -> anyhow::Result<()> {
        write_json(&path(context, context.claim.attempt), self, Durability::Synced)
    }
}

fn path(context: &StepContext, attempt: u32) -> PathBuf {
    context.worker.files.log(context.step_id, attempt).with_extension("host")
}
