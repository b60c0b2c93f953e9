//! What can be known of a run's steps before any of them is done. The run is not stored afterwards.

use std::collections::HashMap;

use jiff::Timestamp;
use orchd_proto::pipeline::{Expression, Step};
use orchd_proto::rpc::StepOutline;
use serde_json::Value;

use super::Run;
use super::attempt::Reports;
use super::graph::{NodeIndex, Shape};
use super::inputs::main_template;
use crate::error::{Error, Result};
use crate::policy::template::References;

impl Run {
    /// Each step with the node that does it. The first item of a list stands for them all.
    pub fn outline(
        &mut self,
        reports: &dyn Reports,
        now: Timestamp,
    ) -> Result<Vec<(NodeIndex, StepOutline)>> {
        let mut outlines = Vec::new();
        let mut waiting: Vec<_> = self.top.written.iter().rev().map(|&index| (index, true)).collect();
        while let Some((index, knows_task)) = waiting.pop() {
            let node = &self.nodes[index];
            let mut outline = StepOutline {
                id: node.id.to_string(),
                needs: node.needs.iter().map(|&need| self.nodes[need].id.to_string()).collect(),
                definition: Step::clone(&node.step),
                items: None,
                input: None,
                error: None,
            };
            let mut unknown = if knows_task { vec!["steps"] } else { vec!["steps", "task", "vars"] };
            let mut doer = index;
            if node.shape == Shape::List {
                let used = match &node.step.for_each {
                    Some(Expression::Source(source)) => References::in_expression(source),
                    Some(Expression::List(_) | Expression::Flag(_)) | None => References::default(),
                };
                if self.knows(&used, &unknown) {
                    let opened = self.open_list(index, reports, now);
                    if note_fault(opened, &mut outline)?.is_some() {
                        outline.items = Some(self.nodes[index].children.written.len() as u32);
                    }
                }
                if self.nodes[index].children.written.is_empty() {
                    unknown.push("item");
                    self.set_items(index, 1, &mut HashMap::new())?;
                }
                doer = self.nodes[index].children.written[0];
            }

            let step = &self.nodes[doer].step;
            let mut used = References::in_template(main_template(step).unwrap_or_default());
            for source in step.with.values().filter_map(Value::as_str) {
                used.extend(References::in_template(source));
            }
            if self.knows(&used, &unknown) {
                outline.input = note_fault(self.input_of(doer, reports), &mut outline)?;
            }
            if self.nodes[doer].shape == Shape::Nested {
                let mut is_open = false;
                if outline.input.is_some()
                    && let Some(input) = note_fault(self.nested_input(doer, reports), &mut outline)?
                {
                    self.open_group(doer, input, None, now);
                    is_open = true;
                }
                waiting.extend(self.nodes[doer].children.written.iter().rev().map(|&child| (child, is_open)));
            }
            outlines.push((doer, outline));
        }
        Ok(outlines)
    }

    /// A null in `vars` holds the place of a value that the worker has yet to make.
    fn knows(&self, used: &References, unknown: &[&str]) -> bool {
        let is_placeholder =
            |(name, value): (&String, &Value)| value.is_null() && used.has_member("vars", name);
        !unknown.iter().any(|variable| used.has(variable)) && !self.setup.vars.iter().any(is_placeholder)
    }
}

fn note_fault<T>(result: Result<T>, outline: &mut StepOutline) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error @ Error::Storage(_)) => Err(error),
        Err(fault) => {
            outline.error = Some(fault.to_string());
            Ok(None)
        }
    }
}
