//! Claude Code as a worker: `claude -p`, with JSON on its input and output.

pub(crate) mod agent;
mod answer;
mod calls;
mod rules;
mod stream;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use serde_json::json;

use self::stream::ClaudeStream;
use crate::claude::{NAME, PROFILE, PROGRAM, variables, version};
use crate::headless::{
    Abilities, AgentLimits, HeadlessHost, Invocation, Permissions, Prompt, Request, Trial,
};

/// An older host lacks what steps rely on. One of them attaches any `@path` in a stranger's text.
const OLDEST_VERSION: &str = "2.1.358";
const STREAM_FLAGS: [&str; 3] = ["--input-format=stream-json", "--output-format=stream-json", "--verbose"];

pub struct ClaudeCode;

impl HeadlessHost for ClaudeCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            counts_dollars: true,
            counts_tokens_as_it_works: true,
            reads_rules: true,
            takes_permission_rules: true,
            has_slash_commands: true,
            waits_for_commands: true,
        }
    }

    fn knows_model(&self, model: &str) -> bool {
        PROFILE.model_family(model).is_some() || model.to_lowercase().contains(PROGRAM)
    }

    fn conversation_variables(&self) -> &'static [&'static str] {
        &[
            variables::SESSION_ID,
            variables::PID,
            variables::PROJECT_DIR,
            "CLAUDE_CODE_MESSAGING_SOCKET",
            "CLAUDE_CODE_MESSAGING_TOKEN",
        ]
    }

    fn rules(&self, permissions: &Permissions) -> Vec<String> {
        let mut all = permissions.rules.clone();
        all.extend(permissions.commands.iter().map(|command| rules::for_command(command)));
        all.extend(permissions.readable_files.iter().map(|file| rules::for_reading(file)));
        all
    }

    fn allows_command(&self, permissions: &Permissions, limits: &AgentLimits, command: &str) -> bool {
        agent::has_tool(limits, "Bash") && rules::allow_command(permissions, command)
    }

    fn trials(&self, sandbox: bool) -> Vec<Trial> {
        let mut command = Command::new(PROGRAM);
        command.arg("--version");
        let mut trials = vec![Trial { command, objection: objection_to_version }];
        if sandbox {
            // With no message on its input, the host only starts and ends.
            let mut command = Command::new(PROGRAM);
            command.args(["-p", "--no-session-persistence"]).args(STREAM_FLAGS);
            command
                .arg(format!("--settings={}", json!({"sandbox": rules::sandbox(), "disableAllHooks": true})));
            trials.push(Trial { command, objection: objection_to_sandbox });
        }
        trials
    }

    fn short_command(&self, model: Option<&str>, permissions: &Permissions, _: &AgentLimits) -> Command {
        let mut command = Command::new(PROGRAM);
        command.arg("-p").arg(format!("--permission-mode={}", permissions.mode));
        if let Some(model) = model {
            command.arg(format!("--model={model}"));
        }
        for rule in permissions.rules.iter().filter(|rule| rules::fits_a_flag(rule)) {
            command.arg(format!("--allowedTools={rule}"));
        }
        if let Some(settings) = rules::settings(permissions) {
            command.arg(format!("--settings={settings}"));
        }
        command
    }

    fn invocation(&self, request: &Request) -> Invocation {
        let mode = agent::permission_mode(&request.limits, &request.permissions.mode).to_owned();
        let permissions = Permissions { mode, ..request.permissions.clone() };
        let mut command = self.short_command(request.model.as_deref(), &permissions, &request.limits);
        // Only the partial messages have a reply's output tokens.
        command.args(STREAM_FLAGS).arg("--include-partial-messages");
        // The host would stop subagents in the background after a while. The step's timeout is the limit.
        command.env("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS", "0");
        agent::add_arguments(&mut command, &request.limits);
        let mut instructions = request.instructions.clone();
        let skills = agent::skills(&request.limits);
        if !skills.is_empty() && agent::has_tool(&request.limits, "Skill") {
            // The host preloads an agent's skills only for a subagent.
            instructions += &format!(" Before you start, load these skills: {}.", skills.join(", "));
        }
        command.arg(format!("--append-system-prompt={instructions}"));
        if let Some(schema) = &request.output_schema {
            command.arg(format!("--json-schema={}", answer::schema_around(schema)));
        }
        if let Some(session) = &request.session {
            command.arg(format!("--resume={session}"));
        }
        if let Some(dollars) = request.max_cost_usd {
            command.arg(format!("--max-budget-usd={dollars}"));
        }
        if let Some(dir) = &request.command_dir {
            command.arg(format!("--add-dir={}", dir.display()));
        }

        let (Prompt::Text(text) | Prompt::SlashCommand(text)) = &request.prompt;
        let mut message = json!({"type": "user", "message": {"role": "user", "content": text.trim()}});
        if let Prompt::Text(_) = &request.prompt {
            // This keeps the host from acting on `/name` and `@path` in the text.
            message["client_composed"] = json!(true);
        }
        Invocation { command, stdin: format!("{message}\n"), reader: Box::new(ClaudeStream::new(request)) }
    }

    fn find_slash_command(&self, name: &str, root: &Path) -> Option<PathBuf> {
        let places = [format!(".claude/commands/{name}.md"), format!(".claude/skills/{name}/SKILL.md")];
        places.iter().map(|place| root.join(place)).find(|path| path.is_file())
    }

    fn copy_slash_command(&self, name: &str, source: &Path, dir: &Path) -> io::Result<()> {
        let commands = dir.join(".claude/commands");
        fs::create_dir_all(&commands)?;
        fs::copy(source, commands.join(format!("{name}.md")))?;
        Ok(())
    }
}

fn objection_to_version(_: bool, output: &str, _: &str) -> Option<String> {
    let installed = version::in_output(output)?;
    if !version::is_older(installed, OLDEST_VERSION) {
        return None;
    }
    Some(format!(
        "{NAME} {installed} is too old for headless steps, which need {OLDEST_VERSION} or later. Run `{}`.",
        version::UPDATE_COMMAND
    ))
}

fn objection_to_sandbox(succeeded: bool, _: &str, errors: &str) -> Option<String> {
    if succeeded {
        return None;
    }
    Some(format!("`runs.sandbox` is on, but the sandbox of {NAME} cannot start:\n{}", errors.trim()))
}
