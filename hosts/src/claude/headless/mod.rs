//! Claude Code as a worker: `claude -p`, with JSON on its input and output.

mod rules;
mod stream;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use serde_json::json;

use self::stream::ClaudeStream;
use crate::claude::{NAME, PROGRAM, variables};
use crate::headless::{HeadlessHost, Invocation, Permissions, Prompt, Request};

pub struct ClaudeCode;

impl HeadlessHost for ClaudeCode {
    fn name(&self) -> &'static str {
        NAME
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

    fn short_command(&self, model: Option<&str>, permissions: &Permissions) -> Command {
        let mut command = Command::new(PROGRAM);
        command.arg("-p").arg(format!("--permission-mode={}", permissions.mode));
        if let Some(model) = model {
            command.arg(format!("--model={model}"));
        }
        for rule in self.rules(permissions) {
            command.arg(format!("--allowedTools={rule}"));
        }
        command
    }

    fn invocation(&self, request: &Request) -> Invocation {
        let mut command = self.short_command(request.model.as_deref(), &request.permissions);
        command.args(["--input-format=stream-json", "--output-format=stream-json", "--verbose"]);
        command.arg(format!("--append-system-prompt={}", request.instructions));
        // The schema becomes a tool's input, which has to be an object.
        if let Some(schema) = &request.output_schema
            && schema["type"] == "object"
        {
            command.arg(format!("--json-schema={schema}"));
        }
        if let Some(dir) = &request.command_dir {
            command.arg(format!("--add-dir={}", dir.display()));
        }

        let (Prompt::Text(text) | Prompt::SlashCommand(text)) = &request.prompt;
        let mut message = json!({"type": "user", "message": {"role": "user", "content": text.trim()}});
        let reader = match &request.prompt {
            Prompt::Text(_) => {
                // This keeps the host from acting on `/name` and `@path` in the text.
                message["client_composed"] = json!(true);
                ClaudeStream::default()
            }
            Prompt::SlashCommand(line) => ClaudeStream::for_slash_command(line),
        };
        Invocation { command, stdin: format!("{message}\n"), reader: Box::new(reader) }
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
