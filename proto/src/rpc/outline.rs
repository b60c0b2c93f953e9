use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::host::Host;
use crate::pipeline::{Budget, Pipeline, Step};

wire! {
    /// Makes the checks of `run.start`, and tells what the run's steps would be given. It stores nothing.
    pub struct RunOutline {
        pub cwd: PathBuf,
        pub pipeline: String,
        #[serde(default)]
        pub task: String,
        #[serde(default)]
        pub vars: Map<String, Value>,
        /// As in `run.start`.
        pub host: Option<Host>,
        #[serde(default)]
        pub budget: Budget,
        #[serde(default)]
        pub stub: bool,
    }

    pub struct Outline {
        /// The pipelines that its steps name.
        pub nested: BTreeMap<String, Pipeline>,
        /// In the pipeline's order. Nested steps follow their step, and a list's first item stands for all.
        pub steps: Vec<StepOutline>,
    }

    pub struct StepOutline {
        pub id: String,
        pub needs: Vec<String>,
        pub definition: Step,
        /// The length of its list, if no earlier step decides that.
        pub items: Option<u32>,
        /// As in `Claim`, without earlier steps' reports. None if it reads a value that is not known yet.
        pub input: Option<String>,
        /// Why the step would fail before it started.
        pub error: Option<String>,
    }
}
