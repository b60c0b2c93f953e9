//! `--stub FILE`: answers that stand in for a model's, so that a pipeline can be tried at no cost.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use orchd_proto::pipeline::{Pipeline, Step, StepKind};
use orchd_proto::rpc::{AttemptStatus, Claim, Outcome};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::one_line;

const MAX_BYTES: u64 = 4 << 20;

/// A run keeps the answers themselves, so a resume needs no file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stub {
    pub path: PathBuf,
    answers: BTreeMap<String, Vec<Answer>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    #[serde(default)]
    report: String,
    output: Option<Value>,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    #[default]
    #[serde(alias = "done", alias = "DONE")]
    Completed,
    #[serde(alias = "FAILED")]
    Failed,
    #[serde(alias = "BLOCKED")]
    Blocked,
}

impl Stub {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let shown = path.display();
        let text =
            orchd_daemon::read_text(path, MAX_BYTES).with_context(|| format!("the stub file {shown}"))?;
        let options = serde_saphyr::options! { strict_booleans: true };
        let answers: Option<BTreeMap<String, Vec<Answer>>> = match serde_saphyr::from_str_with_options(
            &text, options,
        ) {
            Ok(answers) => answers,
            Err(error) => {
                let spaces = if text.contains('\u{a0}') {
                    "; replace each no-break space with a plain one"
                } else {
                    ""
                };
                bail!(
                    "the stub file {shown}: {}{spaces}\nIt maps each step's id to a list of answers, as in\n  \
                     review: [{{report: Looks right., output: {{verdict: approved}}, status: completed}}]",
                    error.without_snippet()
                )
            }
        };
        let answers = answers.unwrap_or_default();
        for (id, answers) in &answers {
            ensure!(!answers.is_empty(), "the stub file {shown}: `{id}` has no answers");
        }
        Ok(Self { path: path.to_owned(), answers })
    }

    /// An entry with a misspelt id would let the real command run.
    pub(crate) fn check(
        &self,
        pipeline: &Pipeline,
        nested: &BTreeMap<String, Pipeline>,
    ) -> anyhow::Result<()> {
        let faults: Vec<_> =
            self.answers.keys().filter_map(|id| check_id(id, pipeline, nested).err()).collect();
        ensure!(faults.is_empty(), "the stub file {}: {}", self.path.display(), faults.join("; "));
        Ok(())
    }

    /// How this attempt ends, or None for a step that is really to be done.
    pub(crate) fn outcome(&self, step_id: &str, claim: &Claim) -> Option<Outcome> {
        let Some(answers) = self.answers_for(step_id) else {
            if !claim.kind.asks_a_model() {
                return None;
            }
            // As a failure it would use up retries and rounds, or pass for an allowed one.
            let error = format!(
                "the stub file {} has no answer for this step; add one, and resume with --stub FILE",
                self.path.display()
            );
            return Some(Outcome::fault(AttemptStatus::Blocked, error));
        };
        let answer = answers.get(claim.attempt as usize - 1).or(answers.last())?;
        let error = match answer.report.trim() {
            "" => "the stub file says so".to_owned(),
            report => one_line(report, 200),
        };
        let outcome = match answer.status {
            Status::Completed => Outcome::new(AttemptStatus::Completed),
            Status::Failed => Outcome::fault(AttemptStatus::Failed, error),
            Status::Blocked => Outcome::fault(AttemptStatus::Blocked, error),
        };
        Some(Outcome { report: answer.report.clone(), output: answer.output.clone(), ..outcome })
    }

    /// The entry that names the most positions wins, so `port[3]` wins over `port`.
    fn answers_for(&self, step_id: &str) -> Option<&Vec<Answer>> {
        let fitting = self.answers.iter().filter(|(entry, _)| covers(entry, step_id));
        fitting.max_by_key(|(entry, _)| entry.matches('[').count()).map(|(_, answers)| answers)
    }

    pub(crate) fn redact(&mut self) -> serde_json::Result<()> {
        for answer in self.answers.values_mut().flatten() {
            answer.report = orchd_daemon::redact(&answer.report).into_owned();
            if let Some(output) = &mut answer.output {
                let json = output.to_string();
                *output = serde_json::from_str(&orchd_daemon::redact(&json))?;
            }
        }
        Ok(())
    }

    pub(crate) fn has_answer_for(&self, step_id: &str) -> bool {
        self.answers_for(step_id).is_some()
    }
}

/// A part of an entry with no position stands for every item.
fn covers(entry: &str, step_id: &str) -> bool {
    entry.split('/').count() == step_id.split('/').count()
        && entry
            .split('/')
            .zip(step_id.split('/'))
            .all(|(wanted, part)| wanted == part || wanted == name_of(part))
}

/// `port` for `port[3]`.
fn name_of(part: &str) -> &str {
    part.split_once('[').map_or(part, |(name, _)| name)
}

fn check_id(id: &str, pipeline: &Pipeline, nested: &BTreeMap<String, Pipeline>) -> Result<(), String> {
    let mut within = Some(pipeline);
    let mut found: Option<&Step> = None;
    for part in id.split('/') {
        let Some(pipeline) = within else {
            return Err(format!("`{id}` is within a step that is no pipeline"));
        };
        let name = name_of(part);
        let Some(step) = pipeline.step(name) else {
            let ids: Vec<_> = pipeline.steps.iter().map(|step| step.id.as_str()).collect();
            return Err(format!("`{id}` is no step; {} has {}", pipeline.name, ids.join(", ")));
        };
        if part != name {
            let position =
                part[name.len() + 1..].strip_suffix(']').and_then(|digits| digits.parse::<u32>().ok());
            if step.for_each.is_none()
                || position.is_none_or(|position| part != format!("{name}[{position}]"))
            {
                return Err(format!(
                    "`{part}` is no item; a step with `for_each` has items such as `{name}[0]`"
                ));
            }
        }
        within = step.pipeline.as_ref().and_then(|name| nested.get(name));
        found = Some(step);
    }
    if let Some(first) = within.and_then(|pipeline| pipeline.steps.first()) {
        return Err(format!("`{id}` is a pipeline; answer its steps, such as `{id}/{}`", first.id));
    }
    if found.and_then(Step::kind) == Some(StepKind::Approval) {
        return Err(format!("`{id}` is an approval, which only a person answers"));
    }
    Ok(())
}
