//! Does one attempt at a claimed step, in the way that its kind calls for.

use anyhow::bail;
use orchd_proto::pipeline::StepKind;
use orchd_proto::rpc::{AttemptStatus, Claim, Outcome, Run};

use crate::error::record_error;
use crate::step::{RunFacts, StepContext, agent, command};
use crate::worker::Worker;
use crate::workflow::Workflow;

/// What a step's thread needs to do one attempt.
pub struct ClaimedStep<'a> {
    pub id: String,
    pub claim: Claim,
    /// For a built-in step: its workflow, and the run as it was before the claim.
    pub built_in: Option<(&'a dyn Workflow, Run)>,
}

impl ClaimedStep<'_> {
    pub fn perform(&self, worker: &Worker, facts: &RunFacts) -> Outcome {
        let mut outcome = Outcome::new(AttemptStatus::Completed);
        let result = facts.workplaces.perform(worker, &self.id, &self.claim, &mut outcome, |outcome| {
            let context = StepContext::new(worker, facts, &self.id, &self.claim)?;
            self.work(&context, outcome)
                .inspect_err(|error| context.commands.log.write(&format!("{error:#}")))
        });
        if let Err(error) = result {
            record_error(&mut outcome, &error);
        }
        outcome.artifacts.sort();
        outcome.artifacts.dedup();
        outcome
    }

    fn work(&self, context: &StepContext, outcome: &mut Outcome) -> anyhow::Result<()> {
        // An agent's brief is kept with its execution, which a stub run lacks.
        if !self.claim.kind.asks_a_model() || context.worker.options.stub.is_some() {
            context.worker.files.keep_input(&self.id, self.claim.attempt, &self.claim.input);
        }
        if let Some(stub) = &context.worker.options.stub
            && let Some(answer) = stub.outcome(&self.id, &self.claim)
        {
            context.commands.log.write(&format!("Answered from the stub file {}", stub.path.display()));
            *outcome = answer;
            return Ok(());
        }
        if self.claim.kind.asks_a_model()
            && context.run.budget.tokens.is_some()
            && !context.host().abilities().counts_tokens_as_it_works
        {
            context.worker.reporter.notice(&format!(
                "{}: {} tells its tokens only when it has answered, so this step can pass the cap on tokens. \
                 Only its timeout stops it sooner.",
                self.id,
                context.host().name()
            ));
        }
        if let Some((workflow, run)) = &self.built_in {
            return workflow.perform(context, run, outcome);
        }
        match self.claim.kind {
            StepKind::Shell | StepKind::Checks => command::perform(context, outcome),
            StepKind::Agent | StepKind::SlashCommand => {
                agent::ask(context, &agent::request(context), outcome)
            }
            StepKind::Approval | StepKind::Pipeline | StepKind::Merge => {
                bail!("this worker cannot do a step of this kind")
            }
        }
    }
}
