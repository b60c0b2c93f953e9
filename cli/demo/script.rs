//! The sample conversation, as conversation.toml gives it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Script {
    /// The sample project.
    pub files: BTreeMap<PathBuf, String>,
    pub scenes: Vec<Scene>,
}

#[derive(Deserialize)]
pub struct Scene {
    pub title: String,
    /// With `--ui`, the viewer does this part.
    #[serde(default)]
    pub is_left_to_dashboard: bool,
    pub beats: Vec<Beat>,
}

#[derive(Deserialize)]
pub struct Beat {
    /// Seconds from the start.
    pub at: u32,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Action {
    Prompt {
        text: String,
    },
    Command {
        name: String,
        args: String,
    },
    Spawn(Spawn),
    /// Spawns the agent of the latest run's step.
    Step {
        id: String,
        /// By default, the step has the agent's id.
        step: Option<String>,
        prompt: String,
    },
    Finish(Finish),
    /// The main agent edits a file itself.
    Write {
        path: String,
    },
    Stop {
        text: String,
    },
}

#[derive(Deserialize)]
pub struct Spawn {
    pub id: String,
    pub parent: Option<String>,
    #[serde(rename = "type")]
    pub subagent_type: String,
    pub prompt: String,
    /// The section of its brief that the terminal quotes.
    pub quote: Option<String>,
}

#[derive(Deserialize)]
pub struct Finish {
    pub id: String,
    pub tokens: u64,
    #[serde(default)]
    pub files: Vec<String>,
    pub report: String,
}

impl Script {
    pub fn sample() -> anyhow::Result<Self> {
        Ok(toml::from_str(include_str!("conversation.toml"))?)
    }
}
