use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use orchd_client::{Connection, connect};
use orchd_proto::pipeline::Pipeline;
use orchd_proto::rpc::{
    PipelineCheck, PipelineGenerate, PipelineGet, PipelineList, PipelineMetricsGet, Pipelines,
};

use crate::output::{Format, one_line, print_json, table};
use crate::views::pipeline::{graph, markdown, metrics};
use crate::views::scope::{here, none, project};
use crate::views::words::{count, paragraphs, problems};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the pipelines, and any problems in their files (the default)
    List,
    /// Print a pipeline's plan
    Show {
        name: String,
        /// How to show it; `yaml` gives a file to copy to .claude/orchd/pipelines/
        #[arg(long = "format", value_name = "FORMAT", default_value = "markdown")]
        shape: Shape,
    },
    /// Check pipelines, and exit with 1 if any has a problem
    Check {
        /// Files or names [default: all that this project knows]
        #[arg(value_name = "FILE|NAME")]
        targets: Vec<PathBuf>,
    },
    /// Print the JSON Schema of a pipeline file
    Schema,
    /// Store the pipeline `from-AGENT`, which follows the routes from an agent
    Generate { agent: String },
    /// Show tokens, time, retries, rounds and success by pipeline and step
    Metrics {
        /// Only this pipeline
        name: Option<String>,
        /// Cover all projects, not only this one
        #[arg(long)]
        all: bool,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shape {
    Markdown,
    Mermaid,
    Dot,
    Yaml,
}

pub fn run(Args { action, format }: Args) -> Result<ExitCode> {
    match action.unwrap_or(Action::List) {
        Action::List => format.print(&connect()?.call(&PipelineList { cwd: here()? })?, list),
        Action::Show { name, shape } => {
            let entry = connect()?.call(&PipelineGet { cwd: here()?, name })?;
            let known = || -> Result<_> { Ok(connect()?.call(&PipelineList { cwd: here()? })?.pipelines) };
            let text = match shape {
                Shape::Markdown => markdown(&entry),
                Shape::Mermaid => graph(&entry.definition, &known()?).mermaid(),
                Shape::Dot => graph(&entry.definition, &known()?).dot(),
                Shape::Yaml => serde_saphyr::to_string(&entry.definition)?,
            };
            format.print(&entry, |_| text)
        }
        Action::Check { targets } => {
            let checked = check(&mut connect()?, &targets)?;
            format.print(&checked, |checked| match checked.problems.as_slice() {
                [] => format!("No problems in {}.", count(checked.pipelines.len(), "pipeline")),
                found => problems(found),
            })?;
            Ok(ExitCode::from(u8::from(!checked.problems.is_empty())))
        }
        Action::Schema => print_json(&schemars::schema_for!(Pipeline)),
        Action::Generate { agent } => format
            .print(&connect()?.call(&PipelineGenerate { cwd: here()?, agent })?, |entry| {
                paragraphs([markdown(entry), format!("Start it with `/orch:run {} TASK`.", entry.name)])
            }),
        Action::Metrics { name, all } => {
            let query = PipelineMetricsGet { cwd: project(all)?, name };
            format.print(&connect()?.call(&query)?, |summed| {
                match (summed.pipelines.as_slice(), &query.name) {
                    ([], Some(name)) => none(&format!("runs of {name}"), all),
                    ([], None) => none("runs", all),
                    (pipelines, _) => metrics(pipelines),
                }
            })
        }
    }
}

fn check(daemon: &mut Connection, targets: &[PathBuf]) -> Result<Pipelines> {
    let cwd = here()?;
    let known = daemon.call(&PipelineList { cwd: cwd.clone() })?;
    if targets.is_empty() {
        return Ok(known);
    }
    let mut checked = Pipelines { pipelines: Vec::new(), problems: Vec::new() };
    for target in targets {
        let named = (!target.is_file()).then(|| by_name(&known, target)).flatten();
        let one = match named {
            Some(named) => named,
            None => daemon.call(&PipelineCheck { cwd: cwd.clone(), path: cwd.join(target) })?,
        };
        checked.pipelines.extend(one.pipelines);
        checked.problems.extend(one.problems);
    }
    Ok(checked)
}

/// A file that does not load gives no pipeline, so its problems are found by the file's own name.
fn by_name(known: &Pipelines, name: &Path) -> Option<Pipelines> {
    let Pipelines { mut pipelines, mut problems } = known.clone();
    pipelines.retain(|entry| Path::new(&entry.name) == name);
    problems.retain(|problem| {
        problem.path.file_stem() == Some(name.as_os_str())
            || pipelines.iter().any(|entry| entry.path.as_ref() == Some(&problem.path))
    });
    (pipelines.len() + problems.len() > 0).then_some(Pipelines { pipelines, problems })
}

fn list(known: &Pipelines) -> String {
    let rows = known.pipelines.iter().map(|entry| {
        let Pipeline { steps, description, .. } = &entry.definition;
        [entry.name.clone(), entry.source.to_string(), steps.len().to_string(), one_line(description, 80)]
    });
    paragraphs([table(["PIPELINE", "SOURCE", "STEPS", "DESCRIPTION"], rows), problems(&known.problems)])
}
