//! What a run will do, told before it does it.

use std::path::Path;

use orchd_hosts::headless::Permissions;
use orchd_proto::pipeline::{Pipeline, Step, StepKind};
use orchd_proto::settings::Runs;
use serde::Serialize;

use crate::host;
use crate::options::Options;
use crate::reporter::{AgentTerms, StepTerms, Terms};
use crate::text::command_line;
use crate::workflow::{Fields, Workflow};

#[derive(Serialize)]
pub struct Preview {
    pub pipeline: String,
    #[serde(skip)]
    pub terms: Terms,
    /// The names that built-in steps would work under.
    #[serde(flatten)]
    vars: Fields,
    /// Commands that come before the first step.
    pub setup: Vec<String>,
    pub steps: Vec<StepPreview>,
}

#[derive(Serialize)]
pub struct StepPreview {
    pub id: String,
    pub needs: Vec<String>,
    /// Templates are not filled in, since earlier steps supply their values.
    pub commands: Vec<String>,
}

impl Preview {
    pub(crate) fn new(
        pipeline: &Pipeline,
        workflow: Option<&dyn Workflow>,
        options: &Options,
        settings: &Runs,
        cwd: &Path,
    ) -> Self {
        let steps = pipeline.steps.iter().map(|step| {
            let commands = match step.kind() {
                Some(StepKind::Agent | StepKind::SlashCommand) => {
                    agent_commands(step, workflow, options, settings, cwd)
                }
                Some(StepKind::Shell) => step.run.iter().cloned().collect(),
                Some(StepKind::Checks) => settings.checks.values().cloned().collect(),
                Some(StepKind::Approval) => {
                    step.approval.iter().map(|question| format!("# waits for a yes to: {question}")).collect()
                }
                Some(StepKind::Pipeline | StepKind::Merge) => {
                    step.pipeline.iter().map(|name| format!("# the steps of {name}")).collect()
                }
                None => Vec::new(),
            };
            StepPreview { id: step.id.clone(), needs: step.needs.clone(), commands }
        });
        Self {
            pipeline: pipeline.name.clone(),
            terms: terms(pipeline, workflow, options, settings),
            vars: workflow.map(Workflow::stored_vars).unwrap_or_default(),
            setup: workflow.map(Workflow::preview_setup).unwrap_or_default(),
            steps: steps.collect(),
        }
    }
}

pub fn terms(
    pipeline: &Pipeline,
    workflow: Option<&dyn Workflow>,
    options: &Options,
    settings: &Runs,
) -> Terms {
    let subject = workflow.map(Workflow::describe);
    let usual_model = options.model(None, settings);
    let mut steps = Vec::new();
    for step in pipeline.steps.iter().filter(|step| step.kind().is_some_and(StepKind::asks_a_model)) {
        let model =
            options.model(step.model.as_deref(), settings).filter(|model| Some(*model) != usual_model);
        let own_permissions = Permissions {
            rules: step.allowed_tools.clone(),
            commands: allowed_commands(step, workflow, settings),
            ..Permissions::default()
        };
        let rules = host::DEFAULT.rules(&own_permissions);
        steps.push(StepTerms { id: step.id.clone(), model: model.map(str::to_owned), rules });
    }
    if steps.is_empty() {
        return Terms { agents: None, subject };
    }
    let agents = AgentTerms {
        host_name: host::DEFAULT.name(),
        model: usual_model.map(str::to_owned),
        permission_mode: settings.permission_mode.clone(),
        rules: settings.allowed_tools.clone(),
        steps,
    };
    Terms { agents: Some(agents), subject }
}

fn allowed_commands(step: &Step, workflow: Option<&dyn Workflow>, settings: &Runs) -> Vec<String> {
    workflow.map(|workflow| workflow.allowed_commands(step, settings)).unwrap_or_default()
}

fn agent_commands(
    step: &Step,
    workflow: Option<&dyn Workflow>,
    options: &Options,
    settings: &Runs,
    cwd: &Path,
) -> Vec<String> {
    let outline = workflow.map(|workflow| workflow.preview_step(step, settings, cwd)).unwrap_or_default();
    let input = match (&outline.slash_command, &step.command) {
        (Some(name), _) => format!("/{name}"),
        (None, Some(line)) => line.clone(),
        (None, None) => format!("the brief for {}", step.agent.as_deref().unwrap_or("the step")),
    };
    let permissions = host::permissions(step, settings, allowed_commands(step, workflow, settings));
    let command = host::DEFAULT.short_command(options.model(step.model.as_deref(), settings), &permissions);
    let host_line = format!("{}  # with {input}", command_line(&command));
    [outline.commands_before, vec![host_line], outline.commands_after].concat()
}
