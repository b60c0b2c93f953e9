//! The worker's copy of its run, which follows the daemon's one changed step at a time.

use std::collections::HashMap;

use orchd_proto::rpc::{Outcome, Run, RunStep};

pub struct RunCopy {
    run: Run,
    /// Each step's place in `run.steps`.
    places: HashMap<String, usize>,
}

impl RunCopy {
    /// The steps are left out, since the first answer to `run.advance` tells them all.
    pub fn without_steps(mut run: Run) -> Self {
        run.steps.clear();
        Self { run, places: HashMap::new() }
    }

    /// The run without its reports. A step that joined it later comes last.
    pub fn run(&self) -> &Run {
        &self.run
    }

    pub fn outcome(&self, step_id: &str, attempt: u32) -> Option<&Outcome> {
        let attempts = &self.run.steps[*self.places.get(step_id)?].attempts;
        attempts.iter().rfind(|it| it.number == attempt).map(|it| &it.outcome)
    }

    /// Takes in a step that is new or has changed. Returns the ids of the steps that left the run with that.
    pub fn update(&mut self, step: RunStep) -> Vec<String> {
        let Some(&place) = self.places.get(&step.id) else {
            self.places.insert(step.id.clone(), self.run.steps.len());
            self.run.steps.push(step);
            return Vec::new();
        };
        let items = step.items.unwrap_or(0);
        let earlier = std::mem::replace(&mut self.run.steps[place], step);
        if items >= earlier.items.unwrap_or(0) {
            return Vec::new();
        }
        let is_gone =
            |step: &mut RunStep| item_index(&step.id, &earlier.id).is_some_and(|index| index >= items);
        let gone = self.run.steps.extract_if(.., is_gone).map(|step| step.id).collect();
        self.places =
            self.run.steps.iter().enumerate().map(|(place, step)| (step.id.clone(), place)).collect();
        gone
    }
}

/// 3 for `port[3]` or `port[3]/checks`, if `parent` is `port`.
fn item_index(step_id: &str, parent: &str) -> Option<u32> {
    let (index, _) = step_id.strip_prefix(parent)?.strip_prefix('[')?.split_once(']')?;
    index.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::item_index;

    #[test]
    fn an_item_and_its_nested_steps_belong_to_their_parent_alone() {
        for (step_id, expected) in [
            ("port[3]", Some(3)),
            ("port[12]/checks[1]", Some(12)),
            ("port", None),
            ("ports[3]", None),
            ("port/checks[1]", None),
        ] {
            assert_eq!(item_index(step_id, "port"), expected, "{step_id}");
        }
    }
}
