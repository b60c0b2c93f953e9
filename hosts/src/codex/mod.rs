//! Codex as a worker: `codex exec --json`, with the prompt on its input.
//!
//! It is given no `--output-schema`. The API takes only strict schemas, and the host checks no answer
//! against one. The brief holds the schema as the user wrote it, and the worker checks the report.

mod faults;
mod limits;
mod stream;
#[cfg(test)]
mod tests;

use std::process::Command;

use orchd_proto::pipeline::Step;

use self::limits::Access;
use self::stream::CodexStream;
use crate::claude::{paths, version};
use crate::headless::{
    Abilities, AgentLimits, HeadlessHost, Invocation, Permissions, Prompt, Request, Trial,
};

const NAME: &str = "Codex";
const PROGRAM: &str = "codex";
/// The tests run against this one. Its flags change often, so no older one is trusted with a step.
pub const TESTED_VERSION: &str = include_str!("tested-version").trim_ascii();
pub const INSTALL_COMMAND: &str = "npm install --global @openai/codex";

const HEADLESS_FLAGS: [&str; 5] = [
    "--json",
    "--skip-git-repo-check",
    r#"--config=approval_policy="never""#,
    // It would try an unreachable API for ever.
    "--disable=unbounded_connection_retries",
    // It would neither wait for subagents nor count their tokens.
    "--config=agents.enabled=false",
];

pub struct Codex;

impl HeadlessHost for Codex {
    fn name(&self) -> &'static str {
        NAME
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            counts_dollars: false,
            counts_tokens_as_it_works: false,
            reads_rules: false,
            takes_permission_rules: false,
            has_slash_commands: false,
            waits_for_commands: false,
        }
    }

    fn knows_model(&self, model: &str) -> bool {
        let model = model.to_lowercase();
        model.starts_with("gpt-") || model.contains(PROGRAM)
    }

    fn objection(&self, step: &Step, limits: &AgentLimits) -> Option<(&'static str, String)> {
        limits::objection(step, limits)
    }

    fn conversation_variables(&self) -> &'static [&'static str] {
        &["CODEX_SESSION_ID", "CODEX_THREAD_ID"]
    }

    fn rules(&self, _: &Permissions) -> Vec<String> {
        Vec::new()
    }

    /// Most checks write caches, and so would fail in the read-only sandbox.
    fn allows_command(&self, permissions: &Permissions, limits: &AgentLimits, _: &str) -> bool {
        let access = Access::of(limits, permissions);
        access.has_shell && access.may_edit
    }

    /// The sandbox is always on. If it cannot start, each command fails and no event says so.
    fn trials(&self, _: bool) -> Vec<Trial> {
        let (mut version, mut sandbox) = (Command::new(PROGRAM), Command::new(PROGRAM));
        version.arg("--version");
        sandbox.args(["sandbox", "--", "true"]);
        vec![
            Trial { command: version, objection: objection_to_version },
            Trial { command: sandbox, objection: objection_to_sandbox },
        ]
    }

    fn short_command(&self, model: Option<&str>, permissions: &Permissions, limits: &AgentLimits) -> Command {
        let mut command = Command::new(PROGRAM);
        command.arg("exec");
        if Access::of(limits, permissions).may_edit {
            command.arg("--sandbox=workspace-write");
            for folder in &permissions.git_folders {
                command.arg(format!("--add-dir={}", folder.display()));
            }
        } else {
            // A command that one of the user's rules allows would run outside the sandbox.
            command.args(["--sandbox=read-only", "--ignore-rules"]);
        }
        if let Some(model) = model {
            command.arg(format!("--model={model}"));
        }
        command
    }

    fn survey(&self, limits: &AgentLimits) -> Option<Command> {
        if !limits::narrows_servers(limits) {
            return None;
        }
        let mut command = Command::new(PROGRAM);
        command.args(limits::WITHOUT_EXTENSIONS).args(["mcp", "list", "--json"]);
        Some(command)
    }

    fn invocation(&self, request: &Request) -> Invocation {
        let access = Access::of(&request.limits, &request.permissions);
        let mut command = self.short_command(request.model.as_deref(), &request.permissions, &request.limits);
        command.args(HEADLESS_FLAGS).args(limits::flags(access, &request.limits, &request.survey));
        // Where a project has no AGENTS.md, this gives the agent the whole of its other file of rules.
        command.arg(format!(r#"--config=project_doc_fallback_filenames=["{}"]"#, paths::RULES));

        let (Prompt::Text(text) | Prompt::SlashCommand(text)) = &request.prompt;
        let stdin = match &request.session {
            Some(thread) => {
                command.args(["resume", thread]);
                text.clone()
            }
            // As `developer_instructions`, these would replace the user's own.
            None => {
                format!("{}\n{}\n\n{text}", request.instructions, about_sandbox(access, &request.permissions))
            }
        };
        command.arg("-");
        Invocation { command, stdin, reader: Box::new(CodexStream::default()) }
    }
}

/// Most refusals leave no event, so only the agent can tell of them.
fn about_sandbox(access: Access, permissions: &Permissions) -> String {
    let what_it_allows = match (access.may_edit, permissions.git_folders.is_empty()) {
        (false, _) => "This step only reads, and its sandbox lets you change no file.",
        (true, false) => "Your sandbox lets you change files in your folder, and commit.",
        (true, true) => {
            "Your sandbox lets you change files in your folder, but not stage or commit them. Leave your \
             changes in the files, also if your task speaks of a commit, and say so in your report."
        }
    };
    format!(
        "{what_it_allows} If it keeps you from the work itself, state `STATUS: BLOCKED` and say what it refused."
    )
}

fn objection_to_version(succeeded: bool, output: &str, errors: &str) -> Option<String> {
    if !succeeded {
        return Some(format!("`{PROGRAM} --version` fails. Run `{INSTALL_COMMAND}`.\n{}", errors.trim()));
    }
    let installed = version::in_output(output)?;
    if !version::is_older(installed, TESTED_VERSION) {
        return None;
    }
    Some(format!(
        "{NAME} {installed} is too old for headless steps, which need {TESTED_VERSION} or later. \
         Run `{INSTALL_COMMAND}`."
    ))
}

fn objection_to_sandbox(succeeded: bool, _: &str, errors: &str) -> Option<String> {
    if succeeded {
        return None;
    }
    Some(format!("{NAME} cannot run a command in its sandbox:\n{}", errors.trim()))
}
