//! Reads what a transaction needs from the file system, while the writer is free.

use std::path::Path;
use std::sync::Arc;

use orchd_proto::rpc::MAX_OUTPUT_BYTES;

use super::facts::{Facts, Gathered, GitFacts, Need};
use super::process::is_alive;
use crate::host::{PROFILE, transcript};
use crate::policy::ids::ToolUseId;
use crate::project::{Project, Projects, reports};

/// The facts for one transaction. Nearly always they are of one project.
pub struct Gatherer<'a> {
    projects: &'a Projects,
    /// The project behind each of `facts`.
    opened: Vec<Arc<Project>>,
    facts: Vec<Facts>,
}

impl<'a> Gatherer<'a> {
    pub fn new(projects: &'a Projects) -> Self {
        Self { projects, opened: Vec::new(), facts: Vec::new() }
    }

    pub fn facts(&self) -> &[Facts] {
        &self.facts
    }

    /// Reads the settings of the project that `folder` is in, unless that was done.
    pub fn open(&mut self, folder: &Path) -> &Facts {
        let index = self.index_of(folder);
        &self.facts[index]
    }

    pub fn gather(&mut self, folder: &Path, need: Need) {
        let index = self.index_of(folder);
        read(&self.opened[index], need, &mut self.facts[index].gathered);
    }

    fn index_of(&mut self, folder: &Path) -> usize {
        if let Some(index) = self.facts.iter().position(|facts| facts.folder == folder) {
            return index;
        }
        let project = self.projects.open(folder);
        self.facts.push(Facts {
            folder: folder.to_owned(),
            project: project.place.project.clone(),
            config: project.config(),
            host: &PROFILE,
            gathered: Gathered::default(),
        });
        self.opened.push(project);
        self.facts.len() - 1
    }
}

fn read(project: &Project, need: Need, into: &mut Gathered) {
    let place = &project.place;
    match need {
        Need::Settings => {}
        Need::Library => into.library = Some(project.library()),
        Need::Pipelines => into.pipelines = Some(project.pipelines()),
        Need::Stack => into.stack = Some(project.stack()),
        Need::Rules => into.rules = Some(project.rules()),
        Need::Git => into.git = Some(GitFacts { remote: place.git_remote(), branch: place.git_branch() }),
        Need::IssueFile(number) => {
            into.issue_files.insert(number, project.issue_file(number));
        }
        Need::PathsInProject { cwd, paths } => {
            let within = paths.iter().filter_map(|path| place.path_within(&cwd, path)).collect();
            into.paths_in_project.insert((cwd, paths), within);
        }
        Need::ReportFolder(folder) => {
            let prepared = reports::folder(&folder).inspect_err(|error| {
                tracing::warn!("cannot keep a report under {}: {error}", folder.display())
            });
            into.report_folders.insert(folder, prepared.ok());
        }
        Need::CallOfAgent { transcript, agent_id } => {
            let call = transcript::call_of_agent(&transcript, &agent_id).map(ToolUseId::new);
            into.calls_of_agents.insert((transcript, agent_id), call);
        }
        Need::AgentTokens { transcript } => {
            let tokens = transcript::agent_tokens(&transcript);
            into.agent_tokens.insert(transcript, tokens);
        }
        Need::TranscriptLength { transcript } => {
            let length = transcript::length(&transcript);
            into.transcript_lengths.insert(transcript, length);
        }
        Need::TokensSince { transcript, offset } => {
            let counted = transcript::tokens_since(&transcript, offset);
            into.tokens_since.insert((transcript, offset), counted);
        }
        Need::CommandOutput(file) => {
            let output = transcript::command_output(&file, MAX_OUTPUT_BYTES as u64);
            into.command_outputs.insert(file, output);
        }
        Need::Liveness { pid } => {
            into.live_processes.insert(pid, is_alive(pid));
        }
    }
}
