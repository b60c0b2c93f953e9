use orchd_proto::pipeline::Pipeline;
use orchd_proto::rpc::{
    Method, PipelineCheck, PipelineDefine, PipelineEntry, PipelineGenerate, PipelineGet, PipelineList,
    PipelineMetricsGet, PipelineMetricsList, Pipelines, Source,
};

use super::{model_pipelines, pipelines};
use crate::engine::executor::{Call, Engine};
use crate::engine::facts::Need;
use crate::engine::files::Files;
use crate::engine::lookup::known_agent;
use crate::error::{Error, Result};
use crate::policy::redact::redact;
use crate::policy::run::{generate, metrics};
use crate::project::pipeline_version;
use crate::store::Database;

/// How the MCP tool `start_run` names the pipeline that a model makes up for one run.
const AD_HOC_PREFIX: &str = "adhoc-";

impl Call for PipelineList {
    fn call(self, engine: &Engine) -> Result<Pipelines> {
        engine.query(engine.gather(&self.cwd, [Need::Pipelines])?, |transaction| {
            let facts = transaction.facts(&self.cwd)?;
            let problems = facts.pipelines()?.problems.clone();
            Ok(Pipelines { pipelines: pipelines::all(transaction.tx, facts)?, problems })
        })
    }
}

impl Call for PipelineGet {
    fn call(self, engine: &Engine) -> Result<PipelineEntry> {
        engine.query(engine.gather(&self.cwd, [Need::Pipelines])?, |transaction| {
            pipelines::named(transaction.tx, transaction.facts(&self.cwd)?, &self.name)
        })
    }
}

impl Call for PipelineCheck {
    fn call(self, engine: &Engine) -> Result<Pipelines> {
        let (entry, problems) = engine.files(&self.cwd)?.project.check_pipeline(&self.cwd.join(self.path));
        Ok(Pipelines { pipelines: entry.into_iter().collect(), problems })
    }
}

impl Call for PipelineDefine {
    fn call(self, engine: &Engine) -> Result<PipelineEntry> {
        if self.from_model {
            engine.query(engine.gather(&self.cwd, [Need::Pipelines])?, |transaction| {
                model_pipelines::check(transaction.tx, transaction.facts(&self.cwd)?, &self.definition)
            })?;
        }
        register(engine, Self::NAME, &engine.files(&self.cwd)?, self.definition, self.from_model)
    }
}

impl Call for PipelineGenerate {
    fn call(self, engine: &Engine) -> Result<PipelineEntry> {
        let files = engine.files(&self.cwd)?;
        let definition = generate::from_routes(
            &known_agent(files.catalog(), &self.agent)?.name,
            files.settings(),
            files.catalog(),
        );
        register(engine, Self::NAME, &files, definition, false)
    }
}

fn register(
    engine: &Engine,
    method: &str,
    files: &Files,
    definition: Pipeline,
    from_model: bool,
) -> Result<PipelineEntry> {
    super::starting::check_depth("the pipeline", &definition)?;
    let name = definition.name.clone();
    let mut faults = files.project.check_definition(&definition);
    let text = serde_json::to_string(&definition)?;
    if redact(&text) != text {
        faults.push("it holds a key, which orchd would not store; pass that in the environment".to_owned());
    }
    if !faults.is_empty() {
        return Err(Error::Invalid(format!("the pipeline `{name}` is not valid: {}", faults.join("; "))));
    }
    if let Some(taken) = files.pipelines().entries.iter().find(|entry| entry.name.eq_ignore_ascii_case(&name))
    {
        return Err(Error::Conflict(format!(
            "a {} pipeline is already called `{name}`; choose another name",
            taken.source
        )));
    }
    let entry = PipelineEntry {
        name,
        version: pipeline_version(&definition),
        source: Source::Registered,
        path: None,
        definition,
    };
    let project = files.key();
    let ad_hoc = from_model && entry.name.starts_with(AD_HOC_PREFIX);
    engine.commit(method, |transaction| {
        transaction.tx.save_pipeline(project, &entry, ad_hoc, transaction.now)?;
        if from_model {
            transaction.tx.mark_made_by_model(project, &entry)?;
        }
        Ok(())
    })?;
    Ok(entry)
}

impl Call for PipelineMetricsGet {
    fn call(self, engine: &Engine) -> Result<PipelineMetricsList> {
        let among = engine.among_project(self.cwd)?;
        let mut tally = metrics::Tally::default();
        engine.database.read(|tx| {
            for id in tx.run_ids(&among, None)? {
                let run = match tx.run(&id) {
                    Ok(run) => run,
                    Err(error) if Database::is_outage(&error) => return Err(error),
                    // One unreadable row must not hide all the others.
                    Err(_) => {
                        tracing::warn!("{id} cannot be read, and is left out of the metrics");
                        continue;
                    }
                };
                if let Some(run) = run
                    && self.name.as_ref().is_none_or(|name| run.name().eq_ignore_ascii_case(name))
                {
                    tally.add(&run);
                }
            }
            Ok(())
        })?;
        Ok(PipelineMetricsList { pipelines: tally.into_metrics() })
    }
}
