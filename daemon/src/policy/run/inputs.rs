//! What each step is given: its rendered instructions, command, question or nested pipeline's inputs.

use std::collections::BTreeMap;

use orchd_proto::pipeline::{Expression, Step, StepKind};
use serde_json::{Map, Value, json};

use super::Run;
use super::attempt::Reports;
use super::graph::NodeIndex;
use super::typed_inputs;
use crate::error::{Error, Result};
use crate::policy::output::numbers;
use crate::policy::redact::redact;
use crate::policy::template::{self, References, quoted};
use crate::policy::text::{derived_id, length};

/// The longest command that a conversation is asked to run, in characters.
pub const MAX_COMMAND: usize = 4_000;

/// The template of a step's instructions, command or question. With no `prompt` it gets the task.
pub(super) fn main_template(step: &Step) -> Option<&str> {
    let default =
        if step.for_each.is_some() { "{{ task }}\n\nDo this for: {{ item }}" } else { "{{ task }}" };
    match step.kind()? {
        StepKind::Agent | StepKind::Pipeline => Some(step.prompt.as_deref().unwrap_or(default)),
        StepKind::Shell => step.run.as_deref(),
        StepKind::Approval => step.approval.as_deref(),
        StepKind::SlashCommand => step.command.as_deref(),
        StepKind::Checks | StepKind::Merge => None,
    }
}

fn unrenderable(fault: String) -> Error {
    Error::Invalid(format!("its template cannot be rendered: {fault}"))
}

impl Run {
    /// A step's rendered instructions, script, slash command or question.
    pub fn input_of(&self, index: NodeIndex, reports: &dyn Reports) -> Result<String> {
        let node = &self.nodes[index];
        let source = main_template(&node.step).unwrap_or_default();
        let script = match node.kind {
            StepKind::Agent | StepKind::Approval | StepKind::SlashCommand | StepKind::Pipeline => {
                return self.render(index, source, reports);
            }
            StepKind::Shell => {
                let values = self.values(index, &References::in_template(source), reports)?;
                template::render_command(source, &values).map_err(unrenderable)?
            }
            StepKind::Checks => self.checks_script()?,
            StepKind::Merge => return Ok(String::new()),
        };
        if self.conversation().is_some() { self.as_one_command(index, script, reports) } else { Ok(script) }
    }

    fn render(&self, index: NodeIndex, source: &str, reports: &dyn Reports) -> Result<String> {
        let values = self.values(index, &References::in_template(source), reports)?;
        template::render(source, &values).map_err(unrenderable)
    }

    pub fn env_of(&self, index: NodeIndex, reports: &dyn Reports) -> Result<BTreeMap<String, String>> {
        let mut env = BTreeMap::new();
        for (name, value) in &self.nodes[index].step.env {
            let value = match value {
                Value::String(source) => self.render(index, source, reports)?,
                other => other.to_string(),
            };
            if value.contains('\0') {
                return Err(Error::Invalid(format!(
                    "its variable {name} holds a NUL, which no variable can"
                )));
            }
            env.insert(name.clone(), value);
        }
        Ok(env)
    }

    /// Runs every check, prints the output of those that fail, and fails if any did.
    fn checks_script(&self) -> Result<String> {
        if self.setup.checks.is_empty() {
            return Err(Error::Invalid("`runs.checks` in the settings names no check".into()));
        }
        let mut script = String::from("orchd_failed=\n");
        for (name, command) in &self.setup.checks {
            let (name, command) = (quoted(name), quoted(command));
            script += &format!(
                "orchd_said=$(sh -c {command} 2>&1) || {{ printf 'The check %s failed with exit status %s: %s\\n%s\\n\\n' \
                 {name} \"$?\" {command} \"$orchd_said\"; orchd_failed=1; }}\n"
            );
        }
        Ok(script + "test -z \"$orchd_failed\"")
    }

    /// A worker sets the folder and the variables itself, but a model must be given one command that does it all.
    fn as_one_command(&self, index: NodeIndex, script: String, reports: &dyn Reports) -> Result<String> {
        let mut preparations = String::new();
        if let Some(folder) = self.cwd_of(index) {
            preparations += &format!("cd {} && ", quoted(&self.setup.cwd.join(folder).to_string_lossy()));
        }
        for (name, value) in self.env_of(index, reports)? {
            preparations += &format!("export {name}={} && ", quoted(&value));
        }
        let command =
            if preparations.is_empty() { script } else { format!("({preparations}{{ {script}\n}})") };
        if length(&command) > MAX_COMMAND {
            return Err(Error::Invalid(format!(
                "its command is over a conversation's limit of {MAX_COMMAND} characters; run it headless"
            )));
        }
        Ok(command)
    }

    /// Where a step works, from the run's folder. A nested step's `cwd` starts at that of its pipeline's step.
    pub fn cwd_of(&self, index: NodeIndex) -> Option<String> {
        let written = self.lineage(index).filter(|&outer| !self.nodes[outer].is_item());
        let mut folders: Vec<&str> =
            written.filter_map(|outer| self.nodes[outer].step.cwd.as_deref()).collect();
        if folders.is_empty() {
            return None;
        }
        folders.reverse();
        Some(folders.into_iter().collect::<std::path::PathBuf>().to_string_lossy().into_owned())
    }

    /// The task and the vars of a nested pipeline.
    pub(super) fn nested_input(&self, index: NodeIndex, reports: &dyn Reports) -> Result<Value> {
        let step = &self.nodes[index].step;
        let mut given = Map::new();
        for (name, value) in &step.with {
            let value = match value {
                Value::String(source) => self.render_typed(index, source, reports)?,
                other => other.clone(),
            };
            given.insert(name.clone(), value);
        }
        let pipeline = self.nested_pipeline(step)?;
        let rounded = given.iter().map(|(name, value)| (name.clone(), numbers::rounded(value)));
        let mut vars = typed_inputs::resolve(pipeline, rounded.collect()).map_err(Error::Invalid)?;
        // The schemas judge ordinary numbers, but the steps get them as they were printed.
        for (name, value) in given {
            if vars.get(&name) == Some(&numbers::rounded(&value)) {
                vars.insert(name, value);
            }
        }
        Ok(json!({"task": self.input_of(index, reports)?, "vars": vars}))
    }

    /// A template that is one expression and nothing else keeps that expression's type.
    fn render_typed(&self, index: NodeIndex, source: &str, reports: &dyn Reports) -> Result<Value> {
        let Some(expression) = template::sole_expression(source) else {
            return self.render(index, source, reports).map(Value::String);
        };
        let values = self.values(index, &References::in_template(source), reports)?;
        template::evaluate(expression, &values).map_err(unrenderable)
    }

    /// What a step that is still to run could not be given, since it was redacted when the run ended.
    pub fn first_redacted_value(&self) -> Option<String> {
        for index in self.steps() {
            let node = &self.nodes[index];
            if node.standing.is_met {
                continue;
            }
            let mut used = References::in_template(main_template(&node.step).unwrap_or_default());
            for source in node.step.env.values().chain(node.step.with.values()).filter_map(Value::as_str) {
                used.extend(References::in_template(source));
            }
            for expression in [&node.step.when, &node.step.expect, &node.step.for_each].into_iter().flatten()
            {
                if let Expression::Source(source) = expression {
                    used.extend(References::in_expression(source));
                }
            }
            if let Some(missing) = self.redacted_among(index, &used) {
                return Some(format!("step `{}` cannot run again: {missing}", node.id));
            }
        }
        None
    }

    /// An approval asks anew whenever it, or anything before it, has had another attempt, and
    /// when a var that its question shows has changed.
    pub(super) fn question_id(&self, index: NodeIndex) -> String {
        let mut attempts = Vec::new();
        for outer in self.lineage(index) {
            for counted in self.nodes[outer].needs.iter().chain([&outer]) {
                attempts.push(self.nodes[*counted].history.attempts.len());
            }
        }
        let used = References::in_template(main_template(&self.nodes[index].step).unwrap_or_default());
        let shown_vars = self.setup.vars.iter().filter(|(name, _)| used.has_member("vars", name));
        let vars = json!(shown_vars.collect::<Vec<_>>()).to_string();
        derived_id("Q", &[&self.id, &self.nodes[index].id, &format!("{attempts:?}"), &redact(&vars)])
    }
}
