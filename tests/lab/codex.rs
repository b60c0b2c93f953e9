//! The real Codex beside Claude Code, with a scripted model of its own.

use std::ops::{Deref, DerefMut};
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::model::{Model, text_of};
use super::{API_KEY, Lab, Turn, call, host};

pub const CODEX_KEY_VARIABLE: &str = "SCRIPTED_MODEL_KEY";

pub struct CodexLab {
    model: Model,
    lab: Lab,
}

impl CodexLab {
    pub fn new() -> Self {
        let (mut lab, model) = (Lab::new(), Model::start());
        symlink(host::codex_binary(), lab.root.join("bin/codex")).unwrap();
        // Codex refuses a home within the temporary folder, so that folder is moved aside.
        let scratch = lab.root.join("tmp").display().to_string();
        lab.env.extend([("TMPDIR".to_owned(), scratch), (CODEX_KEY_VARIABLE.to_owned(), API_KEY.to_owned())]);
        let lab = Self { model, lab };
        lab.configure_codex("");
        lab
    }

    /// Writes Codex's own settings, with `more` tables at their end.
    pub fn configure_codex(&self, more: &str) {
        let config = format!(
            r#"
            model_provider = "scripted"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features.plugins = false
            sandbox_workspace_write.exclude_slash_tmp = true
            [model_providers.scripted]
            name = "scripted"
            base_url = "{}/v1"
            wire_api = "responses"
            env_key = "{CODEX_KEY_VARIABLE}"
            request_max_retries = 0
            stream_max_retries = 0
            {more}"#,
            self.model.url
        );
        self.write(self.home.join(".codex/config.toml"), config);
    }

    /// Stops Codex's model, so that its address refuses connections until `configure_codex` gives the new one.
    pub fn replace_codex_model(&mut self) {
        self.model = Model::start();
    }

    /// As `Lab::script`, for Codex.
    pub fn script_codex(&self, key: &str, turns: impl IntoIterator<Item = Turn>) {
        self.model.script(key, turns.into_iter().collect());
    }

    /// Codex's requests as it sent them, oldest first.
    pub fn codex_requests(&self, key: &str) -> Vec<Value> {
        self.model.requests(key).into_iter().map(|request| request["original"].clone()).collect()
    }

    /// All the text in the last of those, apart from Codex's own instructions.
    #[track_caller]
    pub fn sent_to_codex(&self, key: &str) -> String {
        let Some(request) = self.model.requests(key).pop() else { panic!("no thread ran the script {key}") };
        text_of(&request["messages"])
    }
}

impl Deref for CodexLab {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl DerefMut for CodexLab {
    fn deref_mut(&mut self) -> &mut Lab {
        &mut self.lab
    }
}

pub fn codex_shell(command: &str) -> Turn {
    call("exec_command", json!({"cmd": command, "login": false}))
}

pub fn codex_write(file: &str, line: &str) -> Turn {
    call("apply_patch", json!(format!("*** Begin Patch\n*** Add File: {file}\n+{line}\n*** End Patch")))
}
