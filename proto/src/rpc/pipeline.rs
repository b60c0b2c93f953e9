use std::path::PathBuf;

use super::{Problem, Source};
use crate::pipeline::Pipeline;

wire! {
    /// Lists the pipelines that are known in a folder.
    pub struct PipelineList {
        pub cwd: PathBuf,
    }

    /// Checks one pipeline file, wherever it is.
    pub struct PipelineCheck {
        pub cwd: PathBuf,
        pub path: PathBuf,
    }

    pub struct Pipelines {
        pub pipelines: Vec<PipelineEntry>,
        pub problems: Vec<Problem>,
    }

    /// One pipeline's definition.
    pub struct PipelineGet {
        pub cwd: PathBuf,
        pub name: String,
    }

    pub struct PipelineEntry {
        pub name: String,
        /// A digest of the definition.
        pub version: String,
        pub source: Source,
        pub path: Option<PathBuf>,
        pub definition: Pipeline,
    }

    /// Stores a pipeline for a project.
    pub struct PipelineDefine {
        pub cwd: PathBuf,
        pub definition: Pipeline,
        /// A model's pipeline may hold only agent and approval steps, and grant no tools.
        #[serde(default)]
        pub from_model: bool,
    }

    /// Stores the pipeline `from-AGENT`, made by following the routes from an agent.
    pub struct PipelineGenerate {
        pub cwd: PathBuf,
        pub agent: String,
    }

    /// Sums up the runs of a project, or of all.
    #[derive(Default)]
    pub struct PipelineMetricsGet {
        pub cwd: Option<PathBuf>,
        pub name: Option<String>,
    }

    pub struct PipelineMetricsList {
        pub pipelines: Vec<PipelineMetrics>,
    }

    pub struct PipelineMetrics {
        #[serde(flatten)]
        pub totals: Metrics,
        pub steps: Vec<Metrics>,
    }

    /// Figures for a pipeline or a step, over the runs in which it ended.
    pub struct Metrics {
        pub name: String,
        pub runs: u32,
        /// From 0 to 100: of a pipeline's runs, or of a step's attempts.
        pub success_rate: f64,
        pub retries: u32,
        /// How often a failure sent the work back past it.
        #[serde(default)]
        pub rounds: u32,
        /// How often the step, or any of the pipeline's steps, was skipped.
        #[serde(default)]
        pub skipped: u32,
        pub mean_tokens: u64,
        pub estimated_tokens: Option<u64>,
        pub mean_duration_ms: u64,
    }
}
