//! What was read from a project's files before a transaction began.
//!
//! It is plain data, with no way to read more. Asking for a fact that was not gathered returns a
//! [`Restart`]: the transaction is rolled back, the fact is read with the writer free, and the
//! transaction runs again.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchd_proto::event::OutputFile;
use orchd_proto::profile::Profile;
use orchd_proto::settings::Settings;

use crate::error::{Error, Result};
use crate::policy::catalog::Catalog;
use crate::policy::ids::{AgentId, ToolUseId};
use crate::project::{Config, Library, PipelineSet, Stack};

/// One thing to read. `gather.rs` reads it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Need {
    /// Every project comes with its settings, so this only opens it.
    Settings,
    Library,
    Pipelines,
    Stack,
    Rules,
    Git,
    IssueFile(u64),
    PathsInProject {
        cwd: PathBuf,
        paths: Vec<String>,
    },
    ReportFolder(PathBuf),
    CallOfAgent {
        transcript: PathBuf,
        agent_id: AgentId,
    },
    AgentTokens {
        transcript: PathBuf,
    },
    TranscriptLength {
        transcript: PathBuf,
    },
    TokensSince {
        transcript: PathBuf,
        offset: u64,
    },
    CommandOutput(PathBuf),
    Liveness {
        pid: u32,
    },
}

/// Why a transaction is rolled back and run again.
#[derive(Debug, thiserror::Error)]
pub enum Restart {
    #[error("a transaction kept asking for more of the files in {}", folder.display())]
    Missing { folder: PathBuf, need: Need },
    #[error("the hook's deadline passed during its transaction")]
    PastDeadline,
}

impl From<Restart> for Error {
    fn from(restart: Restart) -> Self {
        Self::Storage(restart.into())
    }
}

#[derive(Debug, Clone)]
pub struct GitFacts {
    pub remote: Option<String>,
    pub branch: Option<String>,
}

pub struct Facts {
    /// The folder by which the project was opened.
    pub folder: PathBuf,
    /// The path that names the project.
    pub project: PathBuf,
    pub config: Arc<Config>,
    pub host: &'static Profile,
    pub(super) gathered: Gathered,
}

/// The facts that are read only when they are needed.
#[derive(Default)]
pub(super) struct Gathered {
    pub library: Option<Arc<Library>>,
    pub pipelines: Option<Arc<PipelineSet>>,
    pub stack: Option<Arc<Stack>>,
    pub rules: Option<Arc<Vec<String>>>,
    pub git: Option<GitFacts>,
    pub issue_files: HashMap<u64, Option<(String, String)>>,
    pub paths_in_project: HashMap<(PathBuf, Vec<String>), Vec<PathBuf>>,
    pub report_folders: HashMap<PathBuf, Option<PathBuf>>,
    pub calls_of_agents: HashMap<(PathBuf, AgentId), Option<ToolUseId>>,
    pub agent_tokens: HashMap<PathBuf, Option<u64>>,
    pub transcript_lengths: HashMap<PathBuf, u64>,
    pub tokens_since: HashMap<(PathBuf, u64), (u64, u64)>,
    pub command_outputs: HashMap<PathBuf, Option<OutputFile>>,
    pub live_processes: HashMap<u32, bool>,
}

impl Facts {
    pub fn settings(&self) -> &Settings {
        &self.config.settings
    }

    pub fn catalog(&self) -> Result<&Catalog> {
        let library = self.gathered.library.as_ref().ok_or_else(|| self.missing(Need::Library))?;
        Ok(&library.catalog)
    }

    pub fn pipelines(&self) -> Result<&PipelineSet> {
        self.gathered.pipelines.as_deref().ok_or_else(|| self.missing(Need::Pipelines))
    }

    pub fn stack(&self) -> Result<&Stack> {
        self.gathered.stack.as_deref().ok_or_else(|| self.missing(Need::Stack))
    }

    /// The user's and the project's standing orders.
    pub fn rules(&self) -> Result<&[String]> {
        Ok(self.gathered.rules.as_ref().ok_or_else(|| self.missing(Need::Rules))?)
    }

    pub fn git(&self) -> Result<&GitFacts> {
        self.gathered.git.as_ref().ok_or_else(|| self.missing(Need::Git))
    }

    /// The path and the text of an issue's file.
    pub fn issue_file(&self, number: u64) -> Result<Option<(String, String)>> {
        self.look_up(&self.gathered.issue_files, number, Need::IssueFile)
    }

    /// Those of the paths that are in the project, each from the top of its checkout.
    pub fn paths_in_project(&self, cwd: &Path, paths: Vec<String>) -> Result<Vec<PathBuf>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let need = |(cwd, paths)| Need::PathsInProject { cwd, paths };
        self.look_up(&self.gathered.paths_in_project, (cwd.to_owned(), paths), need)
    }

    /// Where report files go for an agent that works in `folder`, unless they cannot be kept there.
    pub fn report_folder(&self, folder: &Path) -> Result<Option<PathBuf>> {
        self.look_up(&self.gathered.report_folders, folder.to_owned(), Need::ReportFolder)
    }

    /// The call that started an agent. `transcript` is the conversation's.
    pub fn call_of_agent(&self, transcript: &Path, agent_id: &str) -> Result<Option<ToolUseId>> {
        let need = |(transcript, agent_id)| Need::CallOfAgent { transcript, agent_id };
        self.look_up(&self.gathered.calls_of_agents, (transcript.to_owned(), AgentId::new(agent_id)), need)
    }

    /// `transcript` is the agent's own.
    pub fn agent_tokens(&self, transcript: &Path) -> Result<Option<u64>> {
        let need = |transcript| Need::AgentTokens { transcript };
        self.look_up(&self.gathered.agent_tokens, transcript.to_owned(), need)
    }

    pub fn transcript_length(&self, transcript: &Path) -> Result<u64> {
        let need = |transcript| Need::TranscriptLength { transcript };
        self.look_up(&self.gathered.transcript_lengths, transcript.to_owned(), need)
    }

    /// The tokens spent since `offset`, and the offset to go on from.
    pub fn tokens_since(&self, transcript: &Path, offset: u64) -> Result<(u64, u64)> {
        let need = |(transcript, offset)| Need::TokensSince { transcript, offset };
        self.look_up(&self.gathered.tokens_since, (transcript.to_owned(), offset), need)
    }

    /// `None` if the host's file cannot be read.
    pub fn command_output(&self, file: &Path) -> Result<Option<OutputFile>> {
        self.look_up(&self.gathered.command_outputs, file.to_owned(), Need::CommandOutput)
    }

    pub fn is_alive(&self, pid: u32) -> Result<bool> {
        self.look_up(&self.gathered.live_processes, pid, |pid| Need::Liveness { pid })
    }

    fn look_up<K, V>(&self, known: &HashMap<K, V>, key: K, need: impl FnOnce(K) -> Need) -> Result<V>
    where
        K: Eq + Hash,
        V: Clone,
    {
        match known.get(&key) {
            Some(value) => Ok(value.clone()),
            None => Err(self.missing(need(key))),
        }
    }

    fn missing(&self, need: Need) -> Error {
        Restart::Missing { folder: self.folder.clone(), need }.into()
    }
}
