//! What a run will do, told before it does it.

use std::collections::BTreeMap;
use std::path::Path;

use orchd_hosts::headless::Permissions;
use orchd_hosts::headless_host;
use orchd_proto::pipeline::{Pipeline, Step, StepKind};
use orchd_proto::rpc::{AgentEntry, Outline, StepOutline};
use orchd_proto::settings::Runs;
use serde::Serialize;

use crate::host;
use crate::models::Models;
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
    #[serde(flatten)]
    pub outline: StepOutline,
    /// Templates are not filled in, since earlier steps supply their values.
    pub commands: Vec<String>,
}

impl Preview {
    pub(crate) fn new(
        pipeline: &Pipeline,
        outline: Outline,
        workflow: Option<&dyn Workflow>,
        options: &Options,
        settings: &Runs,
        cwd: &Path,
        agents: &[AgentEntry],
    ) -> Self {
        let models = Models::new(outline.nested.values().chain([pipeline]), options, settings);
        let steps = outline.steps.into_iter().map(|outline| {
            let step = &outline.definition;
            let commands = match step.kind() {
                Some(_) if options.stub.as_ref().is_some_and(|stub| stub.has_answer_for(&outline.id)) => {
                    vec!["# answered from the stub file".to_owned()]
                }
                Some(kind) if kind.asks_a_model() && options.stub.is_some() => {
                    vec!["# the stub file has no answer for the whole step".to_owned()]
                }
                Some(StepKind::Agent | StepKind::SlashCommand) => {
                    let is_named = |agent: &&AgentEntry| {
                        step.agent.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&agent.name))
                    };
                    agent_commands(step, agents.iter().find(is_named), workflow, &models, settings, cwd)
                }
                Some(StepKind::Shell) => step.run.iter().cloned().collect(),
                Some(StepKind::Checks) => settings.checks.values().cloned().collect(),
                Some(StepKind::Approval) => {
                    let question = outline.input.as_ref().or(step.approval.as_ref());
                    question.iter().map(|question| format!("# waits for a yes to: {question}")).collect()
                }
                Some(StepKind::Pipeline | StepKind::Merge) => {
                    step.pipeline.iter().map(|name| format!("# the steps of {name}")).collect()
                }
                None => vec!["# merges its worktree back".to_owned()],
            };
            StepPreview { outline, commands }
        });
        Self {
            pipeline: pipeline.name.clone(),
            terms: terms(pipeline, &outline.nested, workflow, options, settings),
            vars: workflow.map(Workflow::stored_vars).unwrap_or_default(),
            setup: workflow.map(Workflow::preview_setup).unwrap_or_default(),
            steps: steps.collect(),
        }
    }
}

pub fn terms(
    pipeline: &Pipeline,
    nested: &BTreeMap<String, Pipeline>,
    workflow: Option<&dyn Workflow>,
    options: &Options,
    settings: &Runs,
) -> Terms {
    let subject = workflow.map(Workflow::describe);
    if let Some(stub) = &options.stub {
        return Terms { agents: None, stub: Some(stub.path.clone()), subject };
    }
    let models = Models::new(nested.values().chain([pipeline]), options, settings);
    let usual_model = models.of(&Step::default(), None, settings.host);
    let common = host::permissions(&Step::default(), settings, Vec::new());
    let mut steps = Vec::new();
    for (id, step) in model_steps(pipeline, nested) {
        let host = step.host.unwrap_or(settings.host);
        let model = models.of(step, step.model.as_deref(), host).filter(|model| Some(*model) != usual_model);
        let mut commands = allowed_commands(step, workflow, settings);
        commands.retain(|command| !common.commands.contains(command));
        let own_permissions =
            Permissions { rules: step.allowed_tools.clone(), commands, ..Permissions::default() };
        let rules = headless_host(host).rules(&own_permissions);
        steps.push(StepTerms { id, host, model: model.map(str::to_owned), rules });
    }
    if steps.is_empty() {
        return Terms { agents: None, stub: None, subject };
    }
    let agents = AgentTerms {
        host: settings.host,
        fallback_host: settings.fallback_host.filter(|fallback| *fallback != settings.host),
        model: usual_model.map(str::to_owned),
        permission_mode: settings.permission_mode.clone(),
        rules: host::DEFAULT.rules(&common),
        steps,
    };
    Terms { agents: Some(agents), stub: None, subject }
}

/// The steps that use a model. One of a nested pipeline is named once, as `PIPELINE/STEP`.
fn model_steps<'a>(
    pipeline: &'a Pipeline,
    nested: &'a BTreeMap<String, Pipeline>,
) -> Vec<(String, &'a Step)> {
    let mut steps: Vec<_> = pipeline.steps.iter().map(|step| (step.id.clone(), step)).collect();
    for (name, inner) in nested {
        steps.extend(inner.steps.iter().map(|step| (format!("{name}/{}", step.id), step)));
    }
    steps.retain(|(_, step)| step.kind().is_some_and(StepKind::asks_a_model));
    steps
}

fn allowed_commands(step: &Step, workflow: Option<&dyn Workflow>, settings: &Runs) -> Vec<String> {
    workflow.map(|workflow| workflow.allowed_commands(step, settings)).unwrap_or_default()
}

fn agent_commands(
    step: &Step,
    agent: Option<&AgentEntry>,
    workflow: Option<&dyn Workflow>,
    models: &Models,
    settings: &Runs,
    cwd: &Path,
) -> Vec<String> {
    let outline = workflow.map(|workflow| workflow.preview_step(step, settings, cwd)).unwrap_or_default();
    let host = step.host.unwrap_or(settings.host);
    let own_command = outline.slash_command.filter(|_| headless_host(host).abilities().has_slash_commands);
    let input = match (&own_command, &step.command) {
        (Some(name), _) => format!("/{name}"),
        (None, Some(line)) => line.clone(),
        (None, None) => format!("the brief for {}", step.agent.as_deref().unwrap_or("the step")),
    };
    let permissions = host::permissions(step, settings, allowed_commands(step, workflow, settings));
    // The step itself tells of a file that cannot be read.
    let limits = host::limits(step, agent).unwrap_or_default();
    let model = models.of(step, step.model.as_deref(), host);
    let command = headless_host(host).short_command(model, &permissions, &limits);
    let host_line = format!("{}  # with {input}", command_line(&command));
    [outline.commands_before, vec![host_line], outline.commands_after].concat()
}
