//! What a step's templates and expressions see. Only the reports that they name are read.

use orchd_proto::pipeline::Expression;
use orchd_proto::rpc::{MAX_OUTPUT_BYTES, StepStatus};
use serde_json::{Map, Value, json};

use super::Run;
use super::attempt::{Attempt, Reports};
use super::graph::{Node, NodeIndex, Shape};
use super::secrets::{Redacted, Secrecy};
use crate::error::{Error, Result};
use crate::policy::output::numbers;
use crate::policy::template::{self, Reach, References};

impl Run {
    /// The nested pipeline's step within which this one is written, if any.
    fn scope_of(&self, index: NodeIndex) -> Option<NodeIndex> {
        self.nodes[self.written_step(index)].parent
    }

    /// The list of a step with `for_each`, or a nested pipeline's task and vars. Null until it opens.
    pub(super) fn group_input(&self, group: NodeIndex, reports: &dyn Reports) -> Result<&Value> {
        let node = &self.nodes[group];
        if let Some(input) = node.input.get() {
            return Ok(input);
        }
        let stored = node.history.attempts.iter().rev().find_map(|attempt| attempt.input.as_ref());
        let input = self.json(stored, reports)?;
        Ok(node.input.get_or_init(|| input))
    }

    pub(super) fn item_of(&self, index: NodeIndex, reports: &dyn Reports) -> Result<Option<&Value>> {
        match (self.nodes[index].index, self.nodes[index].parent) {
            (Some(position), Some(list)) => Ok(self.group_input(list, reports)?.get(position)),
            _ => Ok(None),
        }
    }

    pub(super) fn values(&self, index: NodeIndex, used: &References, reports: &dyn Reports) -> Result<Value> {
        if let Some(missing) = self.redacted_among(index, used) {
            return Err(Error::Invalid(missing));
        }
        let mut values = json!({"run": {"id": self.id}, "round": self.round(index)});
        let written = &self.nodes[self.written_step(index)];
        let has_rounds_left =
            written.on_failure().is_some_and(|rule| written.history.rounds_caused < rule.max);
        values["last_round"] = json!(!has_rounds_left);
        match self.scope_of(index) {
            Some(scope) => {
                let input = self.group_input(scope, reports)?;
                values["task"] = input["task"].clone();
                values["vars"] = input["vars"].clone();
            }
            None => {
                values["task"] = json!(self.setup.task);
                values["vars"] = json!(self.setup.vars);
            }
        }
        if let Some(item) = self.item_of(index, reports)? {
            values["item"] = item.clone();
            values["index"] = json!(self.nodes[index].index);
        }
        if used.has("feedback") {
            values["feedback"] = json!(self.feedback_for(index, reports)?);
        }
        let mut steps = Map::new();
        let in_steps = Reach::of(used).member("steps");
        for other in self.named_steps(index, used) {
            let reach = in_steps.member(&self.nodes[other].step.id);
            if let Some(step) = self.values_of_step(other, &reach, reports)? {
                steps.insert(self.nodes[other].step.id.clone(), step);
            }
        }
        values["steps"] = Value::Object(steps);
        for path in used.paths().filter(|path| path[0] == "steps") {
            make_way_for_default(&mut values, path);
        }
        Ok(values)
    }

    fn named_steps(&self, index: NodeIndex, used: &References) -> Vec<NodeIndex> {
        if !used.has("steps") {
            return Vec::new();
        }
        let written = self.written_step(index);
        let mut named = self.level_of(written).written.clone();
        named.retain(|&other| other != written && used.has_member("steps", &self.nodes[other].step.id));
        named
    }

    /// `None` for a step that is still to run. One that never will has only its status.
    fn values_of_step(
        &self,
        index: NodeIndex,
        reach: &Reach,
        reports: &dyn Reports,
    ) -> Result<Option<Value>> {
        let node = &self.nodes[index];
        if !node.standing.is_over {
            return Ok(None);
        }
        let attempt = node.current_attempt();
        let error = attempt.map(|attempt| self.verbatim_error(attempt, reports)).transpose()?.flatten();
        let mut values = json!({"status": status_word(node), "error": error});
        let has_run = matches!(node.standing.status, StepStatus::Completed | StepStatus::Failed);
        // A list or a nested pipeline that was cut short still has the results within it.
        let Some(attempt) = attempt.filter(|attempt| has_run || attempt.input.is_some()) else {
            return Ok(Some(values));
        };
        if reach.has("output") {
            values["output"] = self.output_value(index, attempt, reports)?;
        }
        if reach.has("report") {
            let report = self.text(attempt.report.as_ref(), reports)?;
            values["report"] = self.over_limit(index, &report).unwrap_or(Value::String(report));
        }
        values["artifacts"] = json!(attempt.artifacts);
        match node.shape {
            Shape::Single => {}
            Shape::List => {
                let (mut items, in_item) = (Vec::new(), reach.member("items").items());
                for &child in &node.children.written {
                    let mut item =
                        self.values_of_step(child, &in_item, reports)?.unwrap_or_else(|| json!({}));
                    item["item"] = json!(self.item_of(child, reports)?);
                    items.push(item);
                }
                values["items"] = Value::Array(items);
            }
            Shape::Nested => {
                let mut steps = Map::new();
                for &child in &node.children.written {
                    let in_step = reach.member("steps").member(&self.nodes[child].step.id);
                    if let Some(step) = self.values_of_step(child, &in_step, reports)? {
                        steps.insert(self.nodes[child].step.id.clone(), step);
                    }
                }
                values["steps"] = Value::Object(steps);
            }
        }
        Ok(Some(values))
    }

    fn output_value(&self, index: NodeIndex, attempt: &Attempt, reports: &dyn Reports) -> Result<Value> {
        if attempt.output.is_none() {
            // It may have been lost with the start of the report.
            let report = self.text(attempt.report.as_ref(), reports)?;
            return Ok(self.over_limit(index, &report).unwrap_or_default());
        }
        let json = self.text(attempt.output.as_ref(), reports)?;
        Ok(self.over_limit(index, &json).unwrap_or_else(|| numbers::parse(&json)))
    }

    /// What stands in for a text that may not be whole.
    fn over_limit(&self, index: NodeIndex, text: &str) -> Option<Value> {
        if text.len() <= MAX_OUTPUT_BYTES {
            return None;
        }
        Some(template::unavailable(&format!(
            "step `{}` should write a file, since it gave more than the limit of {} MiB",
            self.nodes[index].id,
            MAX_OUTPUT_BYTES >> 20
        )))
    }

    /// Names the first of the values in use that lost a secret when the run ended.
    pub(super) fn redacted_among(&self, index: NodeIndex, used: &References) -> Option<String> {
        let lost = |what: &str, remedy: &str| {
            Some(format!("{what} held a secret, which was redacted when the run ended; {remedy}"))
        };
        let was_redacted = |index: NodeIndex| {
            self.nodes[index].current_attempt().is_some_and(|attempt| attempt.secrecy == Secrecy::Redacted)
        };
        if self.is_definition_redacted(index) {
            return lost("its definition in the pipeline", "start a new run");
        }
        if used.has("feedback") {
            for (step, number) in self.lineage(index).flat_map(|outer| &self.nodes[outer].history.feedback) {
                let failed = self.by_id.get(step).and_then(|&failed| self.nodes[failed].attempt(*number));
                if failed.is_some_and(|attempt| attempt.secrecy == Secrecy::Redacted) {
                    return lost(&format!("the feedback from step `{step}`"), "start a new run");
                }
            }
        }
        let is_at_top = self.scope_of(index).is_none();
        for redacted in &self.setup.redacted {
            match redacted {
                Redacted::Task if is_at_top && used.has("task") => {
                    return lost("the task", "start a new run");
                }
                Redacted::Var(name) if is_at_top && used.has_member("vars", name) => {
                    return lost(
                        &format!("`vars.{name}`"),
                        &format!("give it again with --var {name}=VALUE"),
                    );
                }
                Redacted::Definition | Redacted::Task | Redacted::Var(_) => {}
            }
        }
        let named = self.named_steps(index, used);
        let step =
            named.into_iter().find(|&step| self.with_children(&[step]).into_iter().any(was_redacted))?;
        let id = &self.nodes[step].id;
        lost(&format!("the result of step `{id}`"), &format!("redo that step too, with --from {id}"))
    }

    /// `output` is the step's own, for `expect`.
    fn evaluate(
        &self,
        index: NodeIndex,
        key: &str,
        expression: &Expression,
        output: Option<Value>,
        reports: &dyn Reports,
    ) -> Result<Value> {
        let source = match expression {
            Expression::Flag(flag) => return Ok(json!(flag)),
            Expression::List(items) => return Ok(json!(items)),
            Expression::Source(source) => source,
        };
        let mut values = self.values(index, &References::in_expression(source), reports)?;
        if let Some(output) = output {
            values["output"] = output;
        }
        template::evaluate(source, &values)
            .map_err(|fault| Error::Invalid(format!("its `{key}` cannot be evaluated: {fault}")))
    }

    pub(super) fn is_true(
        &self,
        index: NodeIndex,
        key: &str,
        expression: &Expression,
        output: Option<Value>,
        reports: &dyn Reports,
    ) -> Result<bool> {
        Ok(match numbers::rounded(&self.evaluate(index, key, expression, output, reports)?) {
            Value::Null => false,
            Value::Bool(flag) => flag,
            Value::Number(number) => number.as_f64() != Some(0.0),
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
        })
    }

    pub(super) fn evaluate_list(&self, list: NodeIndex, reports: &dyn Reports) -> Result<Vec<Value>> {
        let Some(for_each) = &self.nodes[list].step.for_each else { return Ok(Vec::new()) };
        match self.evaluate(list, "for_each", for_each, None, reports)? {
            Value::Array(items) => Ok(items),
            other => {
                let found = crate::policy::text::gist(&numbers::to_text(&other), 100);
                Err(Error::Invalid(format!("its `for_each` must give a list, and gave {found}")))
            }
        }
    }
}

/// The one of `STATUS_WORDS` for a step that is over. One that could still start was called off.
fn status_word(node: &Node) -> &'static str {
    match node.standing.status {
        StepStatus::Completed => "completed",
        StepStatus::Failed => "failed",
        StepStatus::Skipped => "skipped",
        StepStatus::Blocked => "blocked",
        StepStatus::AwaitingApproval => "awaiting_approval",
        StepStatus::Pending | StepStatus::Ready if node.current_attempt().is_none() => "pending",
        StepStatus::Pending | StepStatus::Ready | StepStatus::Running => "interrupted",
    }
}

/// A member of a missing value is an error that no `default` can catch, and a step that did not complete
/// may lack any value. So below such a step, only the last member of a path is left missing.
fn make_way_for_default(values: &mut Value, path: &[String]) {
    let mut reached = values;
    let mut is_below_incomplete_step = false;
    for (depth, member) in path[..path.len() - 1].iter().enumerate() {
        let is_step = depth >= 2 && path[depth - 2] == "steps";
        is_below_incomplete_step |=
            is_step && reached.get("status").is_some_and(|status| status != "completed");
        let Value::Object(members) = reached else { return };
        if is_below_incomplete_step && members.get(member).is_none_or(Value::is_null) {
            members.insert(member.clone(), json!({}));
        }
        let Some(next) = members.get_mut(member) else { return };
        reached = next;
    }
}
