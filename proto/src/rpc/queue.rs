//! The queue that `orchd work` drives.

use super::{RunSummary, UsageLimit};
use crate::host::Host;

wire! {
    /// Lists the queued runs that go on without a person, in all projects and oldest first.
    pub struct QueueList {}

    pub struct Queue {
        pub runs: Vec<QueuedRun>,
    }

    pub struct QueuedRun {
        #[serde(flatten)]
        pub summary: RunSummary,
        /// A worker drives it now.
        pub is_driven: bool,
        /// One of its unfinished steps uses a model.
        pub uses_model: bool,
        /// The `hosts` of the steps that it would go on with, each list once.
        #[serde(default)]
        pub hosts: Vec<Vec<Host>>,
        /// The last usage limit that it met on each host, also if it went on with another.
        #[serde(default)]
        pub limits: Vec<UsageLimit>,
    }

    /// Leaves a run to `orchd work`, once its worker has released it.
    pub struct QueueAdd {
        pub run_id: String,
    }

    /// Takes a run off the queue, so that it waits for a person.
    pub struct QueueRemove {
        pub run_id: String,
        /// Becomes the run's `reason`, if nothing else holds it up.
        pub reason: Option<String>,
    }
}
