//! Tools that start a pipeline and tell where it stands.

use anyhow::{Result, bail, ensure};
use orchd_proto::pipeline::{Expression, OnFailure, Pipeline, Step};
use orchd_proto::rpc::{
    Driver, PipelineDefine, PipelineGenerate, PipelineList, RunGet, RunStart, SessionGet,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Call, Tool};
use crate::output::one_line;
use crate::views::listing;

/// Tells where a pipeline run stands and what comes next. With no run, lists the pipelines.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunStatus {
    /// By default, this conversation's run.
    run_id: Option<String>,
}

impl Tool for RunStatus {
    const NAME: &'static str = "run_status";
    const READ_ONLY: bool = true;

    fn answer(self, call: &mut Call) -> Result<String> {
        let run_id = if self.run_id.is_some() { self.run_id } else { own_run(call)? };
        if let Some(run_id) = run_id {
            return Ok(call.daemon.call(&RunGet { run_id })?.plan);
        }
        let cwd = call.cwd()?;
        let runs = listing::runs(&mut call.daemon, Some(cwd.clone()))?;
        let runs = runs.iter().take(5).map(|run| {
            let task = one_line(&run.task, 100);
            json!({"run_id": run.run_id, "pipeline": run.pipeline, "status": run.status, "task": task})
        });
        let pipelines = call.daemon.call(&PipelineList { cwd })?.pipelines;
        let pipelines = pipelines.iter().map(
            |entry| json!({"name": entry.name, "description": one_line(&entry.definition.description, 200)}),
        );
        let project =
            json!({"latest_runs": runs.collect::<Vec<_>>(), "pipelines": pipelines.collect::<Vec<_>>()});
        Ok(format!("This conversation drives no run. In this project: {project}"))
    }
}

fn own_run(call: &mut Call) -> Result<Option<String>> {
    let Some(session_id) = call.session_to_read()? else { return Ok(None) };
    let session = call.daemon.call(&SessionGet { session_id })?.session;
    Ok(session.run_id.or(session.worker.map(|worker| worker.run_id)))
}

/// Starts a pipeline in this conversation and returns its plan. Use it only when the user asks for
/// a pipeline run. Give one of `pipeline`, `steps` and `from_agent`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartRun {
    task: String,
    /// The name of a known pipeline.
    pipeline: Option<String>,
    /// The steps of a new pipeline.
    steps: Option<Vec<NewStep>>,
    /// An agent whose routes make the pipeline.
    from_agent: Option<String>,
    /// The pipeline's inputs, which templates see as `vars.NAME`.
    #[serde(default)]
    vars: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewStep {
    id: String,
    agent: Option<String>,
    /// The task, as a Jinja template that sees `task`, `item` and `steps.ID.output`. By default, the run's.
    prompt: Option<String>,
    /// In place of an agent: a question that the user must approve.
    approval: Option<String>,
    /// Ids of the steps that must complete first.
    #[serde(default)]
    needs: Vec<String>,
    /// In place of an agent: a known pipeline that has no command step.
    pipeline: Option<String>,
    /// That pipeline's inputs.
    #[serde(default)]
    with: Map<String, Value>,
    /// A JSON Schema for the agent's output.
    output: Option<Map<String, Value>>,
    /// The step fails unless this is true, such as `output.verdict == "approved"`.
    expect: Option<Expression>,
    /// The step is skipped unless this is true.
    when: Option<Expression>,
    /// The step is done for each item of this list, such as `steps.plan.output.files`.
    for_each: Option<Expression>,
    /// How many items may be under way at once.
    parallel: Option<u32>,
    retries: Option<u32>,
    /// Sends the work back, with this step's report as feedback.
    on_failure: Option<OnFailure>,
    /// Later steps go on if this one fails.
    #[serde(default)]
    allow_failure: bool,
    /// It also runs after a failure.
    #[serde(default)]
    always: bool,
}

impl From<NewStep> for Step {
    fn from(step: NewStep) -> Self {
        Self {
            id: step.id,
            agent: step.agent,
            prompt: step.prompt,
            approval: step.approval,
            needs: step.needs,
            pipeline: step.pipeline,
            with: step.with,
            output: step.output.map(Value::Object),
            expect: step.expect,
            when: step.when,
            for_each: step.for_each,
            parallel: step.parallel,
            retries: step.retries,
            on_failure: step.on_failure,
            allow_failure: step.allow_failure,
            always: step.always,
            ..Self::default()
        }
    }
}

impl Tool for StartRun {
    const NAME: &'static str = "start_run";
    const READ_ONLY: bool = false;

    fn answer(self, call: &mut Call) -> Result<String> {
        let (writer, daemon) = (call.writer()?, &mut call.daemon);
        let (session_id, cwd) = (writer.session_id, writer.cwd);
        let is_worker = daemon.call(&SessionGet { session_id: session_id.clone() })?.session.worker.is_some();
        ensure!(
            writer.agent_id.is_none() && !is_worker,
            "only the main agent of a conversation may start a run. \
             Finish your task, and suggest the run in your report."
        );
        let pipeline = match (self.pipeline, self.steps, self.from_agent) {
            (Some(name), None, None) => name,
            (None, Some(steps), None) => {
                daemon
                    .call(&PipelineDefine { cwd: cwd.clone(), definition: define(steps), from_model: true })?
                    .name
            }
            (None, None, Some(agent)) => daemon.call(&PipelineGenerate { cwd: cwd.clone(), agent })?.name,
            _ => bail!("give exactly one of `pipeline`, `steps` and `from_agent`"),
        };
        let driver = Some(Driver::Session(session_id));
        let start =
            RunStart { cwd, pipeline, task: self.task, vars: self.vars, driver, ..RunStart::default() };
        Ok(daemon.call(&start)?.plan)
    }
}

/// The model does not choose the name, so that it cannot hide a built-in pipeline.
fn define(steps: Vec<NewStep>) -> Pipeline {
    let ids: Vec<_> = steps.iter().map(|step| step.id.as_str()).collect();
    let name: String = format!("adhoc-{}", ids.join("-")).chars().take(48).collect();
    Pipeline {
        name: slug::slugify(name),
        description: "Made by a model in a conversation.".into(),
        steps: steps.into_iter().map(Step::from).collect(),
        ..Pipeline::default()
    }
}
