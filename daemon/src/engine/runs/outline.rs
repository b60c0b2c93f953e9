//! What a run's steps would be given, for `--dry-run`.

use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::{Outline, RunOutline, RunStart};

use super::starting;
use super::steps::brief_of;
use crate::engine::briefing::{self, Request};
use crate::engine::executor::{Call, Engine};
use crate::engine::facts::{Facts, Need};
use crate::engine::transaction::Transaction;
use crate::error::Result;
use crate::host::abilities;
use crate::policy::ids::RunId;
use crate::policy::redact::redact;
use crate::policy::run::Run;
use crate::policy::run::graph::NodeIndex;

impl Call for RunOutline {
    fn call(self, engine: &Engine) -> Result<Outline> {
        engine.query(engine.gather(&self.cwd, [Need::Pipelines])?, |transaction| {
            let facts = transaction.facts(&self.cwd)?;
            let request = RunStart {
                cwd: self.cwd.clone(),
                pipeline: self.pipeline.clone(),
                task: self.task.clone(),
                vars: self.vars.clone(),
                host: self.host,
                budget: self.budget,
                stub: self.stub,
                ..RunStart::default()
            };
            let mut run = starting::unsaved_run(transaction, facts, request)?;
            run.id = RunId::new("RUN".to_owned());
            let mut steps = Vec::new();
            for (step, mut outline) in run.outline(transaction.tx, transaction.now)? {
                if let Some(input) = &mut outline.input {
                    if run.node(step).kind == StepKind::Agent {
                        *input = whole_brief(transaction, facts, &run, step, input)?;
                    }
                    *input = redact(input).into_owned();
                }
                outline.error = outline.error.map(|error| redact(&error).into_owned());
                steps.push(outline);
            }
            Ok(Outline { nested: run.setup().nested.clone(), steps })
        })
    }
}

fn whole_brief(
    transaction: &Transaction,
    facts: &Facts,
    run: &Run,
    step: NodeIndex,
    task: &str,
) -> Result<String> {
    let name = run.node(step).step.agent.as_deref().unwrap_or_default();
    let agent = facts.catalog()?.get(name);
    let role = agent.map_or(name, |agent| &agent.name);
    let step_brief = brief_of(transaction.tx, run, step)?;
    let host = run.node(step).step.host.unwrap_or(run.progress.hosts.usual);
    let request = Request {
        needs_rules: !abilities(host).reads_rules,
        to_give: agent,
        step: Some(&step_brief),
        may_run_tests: false,
        ..Request::for_task(task, role, &run.setup().cwd)
    };
    Ok(briefing::for_prompt(transaction, facts, &request)?.sections.around(task).around(task))
}
