//! What a step may use stays verbatim until its run ends. Then its secrets are redacted for good.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Run;
use super::attempt::{Attempt, Reports};
use super::graph::NodeIndex;
use crate::error::Result;
use crate::policy::ids::ReportId;
use crate::policy::redact::{MARK, redact};

/// Whether an attempt's texts hold a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    Plain,
    /// They do, and must be redacted wherever they are shown.
    Verbatim,
    /// They did. What is left must not be run.
    Redacted,
}

impl Secrecy {
    pub(super) fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        if texts.into_iter().any(|text| redact(text) != text) { Self::Verbatim } else { Self::Plain }
    }
}

/// A part of a run's setup that lost a secret when the run ended.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Redacted {
    Task,
    Definition,
    Var(String),
}

/// A copy of a value without its secrets, or `None` if it has none.
pub fn redacted_copy<T: Serialize + DeserializeOwned>(value: &T) -> Result<Option<T>> {
    let json = serde_json::to_string(value)?;
    match redact(&json) {
        Cow::Owned(redacted) if redacted != json => Ok(Some(serde_json::from_str(&redacted)?)),
        _ => Ok(None),
    }
}

impl Run {
    /// An attempt's error as a later step gets it.
    pub(super) fn verbatim_error(&self, attempt: &Attempt, reports: &dyn Reports) -> Result<Option<String>> {
        match &attempt.verbatim_error {
            Some(id) => self.text(Some(id), reports).map(Some),
            None => Ok(attempt.error.clone()),
        }
    }

    /// Whether a step's own definition lost a secret, or a default of the pipeline that it names did.
    pub(super) fn is_definition_redacted(&self, index: NodeIndex) -> bool {
        if !self.setup.redacted.contains(&Redacted::Definition) {
            return false;
        }
        let step = &*self.nodes[index].step;
        let inputs = self.nested_pipeline(step).ok().map(|pipeline| &pipeline.inputs);
        serde_json::to_string(&(step, inputs)).is_ok_and(|json| json.contains(MARK))
    }

    pub(super) fn redact_if_ended(&mut self, reports: &dyn Reports) -> Result<()> {
        if !self.is_finished() {
            return Ok(());
        }
        self.redact_setup()?;
        for index in 0..self.nodes.len() {
            for attempt in self.nodes[index].history.attempts.clone() {
                if attempt.secrecy != Secrecy::Verbatim {
                    continue;
                }
                let input = self.redact_text(attempt.input.as_ref(), reports)?;
                let report = self.redact_text(attempt.report.as_ref(), reports)?;
                let output = self.redact_text(attempt.output.as_ref(), reports)?;
                let attempt = self.edit_attempt(index, attempt.number);
                attempt.input = input;
                attempt.report = report;
                attempt.output = output;
                attempt.verbatim_error = None;
                attempt.secrecy = Secrecy::Redacted;
                self.nodes[index].input = OnceLock::new();
                self.unsaved.erased_secret = true;
            }
        }
        if self.unsaved.erased_secret {
            // A text that came with this very change need never reach the disk.
            let used: BTreeSet<_> =
                self.all_attempts().flat_map(|(_, attempt)| attempt.texts()).cloned().collect();
            self.unsaved.reports.retain(|id, _| used.contains(id));
        }
        Ok(())
    }

    fn redact_text(&mut self, id: Option<&ReportId>, reports: &dyn Reports) -> Result<Option<ReportId>> {
        if id.is_none() {
            return Ok(None);
        }
        let redacted = redact(&self.text(id, reports)?).into_owned();
        Ok(Some(self.keep_text(redacted)))
    }

    fn redact_setup(&mut self) -> Result<()> {
        let setup = &mut self.setup;
        let mut lost = Vec::new();
        if let Some(task) = redacted_copy(&setup.task)? {
            setup.task = task;
            lost.push(Redacted::Task);
        }
        if let Some((definition, nested)) = redacted_copy(&(setup.definition.clone(), setup.nested.clone()))?
        {
            setup.definition = definition;
            setup.nested = nested;
            lost.push(Redacted::Definition);
        }
        // A name such as `password` may be what marks its value as a secret.
        if let Some(vars) = redacted_copy(&setup.vars)? {
            let changed = setup.vars.iter().filter(|(name, value)| vars.get(*name) != Some(value));
            lost.extend(changed.map(|(name, _)| Redacted::Var(name.clone())));
            setup.vars = vars;
        }
        let checks = redacted_copy(&setup.checks)?;
        if !lost.is_empty() || checks.is_some() {
            // A resume reads the checks from the settings again.
            setup.checks = checks.unwrap_or_else(|| setup.checks.clone());
            setup.redacted.extend(lost);
            self.unsaved.setup = true;
            self.unsaved.erased_secret = true;
        }
        Ok(())
    }
}
