//! One attempt's exchange with the host: the task, a resume after a fault, and the questions after it.

use std::process::ExitStatus;

use anyhow::{anyhow, bail};
use orchd_daemon::{MAX_SEND_BACKS, Statement};
use orchd_hosts::headless::{Answer, AnswerStatus, EndStatus, Ending, Event, Invocation, Prompt, Request};
use orchd_proto::rpc::{Obstacle, Outcome};

use super::context::StepContext;
use super::host_session::HostSession;
use super::verdict::{Refusals, Verdict, summary, verdict};
use crate::error::StepError;
use crate::process::Stream;
use crate::reporter::Allowance;
use crate::text::tail;

const GO_ON: &str = "orchd: your work on this step was cut short. Go on from where you stopped, and repeat \
    nothing that is done already. Then report as you were asked to.";
/// A longer message is a report, and not a word that the agent waits for a command.
const LONGEST_INTERIM_BYTES: usize = 1000;

/// Ends a host that has answered, and stays only for the likes of a dev server.
#[derive(Debug, thiserror::Error)]
#[error("the agent has answered")]
struct HasAnswered;

/// Looks at an answer that states success, and gives a question if a built-in step needs more of it.
pub type FollowUp<'a> = &'a dyn Fn(&Outcome) -> anyhow::Result<Option<&'static str>>;

pub struct Dialogue<'a> {
    context: &'a StepContext<'a>,
    task: &'a Request,
    outcome: &'a mut Outcome,
    session: HostSession,
    /// What the session is told next, if there is one.
    next_message: String,
    refusals: Refusals,
}

impl<'a> Dialogue<'a> {
    pub fn new(context: &'a StepContext<'a>, task: &'a Request, outcome: &'a mut Outcome) -> Self {
        let mut session = HostSession::of_earlier_attempt(context);
        let mut next_message = GO_ON.to_owned();
        if session.set_prompt(&task.prompt) {
            match &task.prompt {
                Prompt::Text(brief) => next_message += &format!(" Your brief is now this:\n\n{brief}"),
                Prompt::SlashCommand(_) => session.abandon(),
            }
        }
        Self { context, task, outcome, session, next_message, refusals: Refusals::default() }
    }

    /// It ends well only if the agent states success, and gives the output that the step needs.
    pub fn hold(mut self, follow_up: Option<FollowUp>) -> anyhow::Result<()> {
        // This attempt may be cut short too, before the host has even started.
        self.session.save(self.context)?;
        let result = self.until_stated(follow_up);
        if let Err(error) = &result
            && let Some(StepError::TimedOut { .. }) = error.downcast_ref()
        {
            self.session.close();
        }
        self.outcome.refusals = self.refusals.lines();
        result.and(self.session.save(self.context))
    }

    fn until_stated(&mut self, mut follow_up: Option<FollowUp>) -> anyhow::Result<()> {
        let context = self.context;
        let schema = self.task.output_schema.as_ref();
        // A built-in step finds for itself what its agent leaves out.
        let required = if context.claim.definition.uses.is_some() { None } else { schema };
        let mut send_backs = 0;
        loop {
            let ending = context.commands.retry(|| self.until_answered())?;
            let verdict = verdict(&self.outcome.report, ending.answer.as_ref(), required);
            self.outcome.output = ending.answer.and_then(|answer| answer.output);
            if let Verdict::AskAgain(shortfall) = &verdict
                && send_backs < MAX_SEND_BACKS
                && !self.refusals.stopped_all_work()
            {
                context.commands.log.write(&format!("Asking again, since {}.", shortfall.describe()));
                self.next_message = shortfall.send_back(schema);
                send_backs += 1;
                continue;
            }
            if verdict == Verdict::Done
                && !self.refusals.stopped_all_work()
                && let Some(follow_up) = follow_up.take()
                && let Some(question) = follow_up(self.outcome)?
            {
                context.commands.log.write(&format!("Asking the agent: {question}"));
                self.next_message = question.to_owned();
                send_backs = 0;
                continue;
            }
            self.session.close();
            return self.conclude(verdict);
        }
    }

    fn conclude(&self, verdict: Verdict) -> anyhow::Result<()> {
        if self.refusals.stopped_all_work() || (verdict != Verdict::Done && !self.refusals.is_empty()) {
            bail!(self.refusals.obstacle(self.context.host(), &self.task.permissions, &self.outcome.report));
        }
        match verdict {
            Verdict::Done => Ok(()),
            Verdict::Failed(reason) => bail!(reason),
            Verdict::Blocked(reason) => bail!(StepError::blocked_by(Obstacle::Question, reason)),
            Verdict::AskAgain(shortfall) => bail!(
                "{}, although the agent was asked again twice. It reported: {}",
                shortfall.describe(),
                summary(&self.outcome.report)
            ),
        }
    }

    /// Runs the host until the agent ends its turn. Any other ending is an error.
    fn until_answered(&mut self) -> anyhow::Result<Ending> {
        let run_has_left = self.dollars_left()?;
        let batch_share = self.tighter_batch_share(run_has_left)?;
        let mut request = Request { max_cost_usd: batch_share.or(run_has_left), ..self.task.clone() };
        self.check_tokens(0)?;
        if let Some(id) = &self.session.id {
            request.session = Some(id.clone());
            request.prompt = Prompt::Text(self.next_message.clone());
        }
        let mut invocation = self.context.host().invocation(&request);
        let exit = self.run_host(&mut invocation);

        // A host that was stopped has still used tokens, and may have written files.
        let ending = invocation.reader.ending();
        self.take_in(&ending);
        let (status, stderr) = match exit {
            Ok((status, stderr)) => (status.to_string(), stderr),
            Err(error) if error.is::<HasAnswered>() => Default::default(),
            Err(error) => return Err(error),
        };
        let error = match &ending.status {
            EndStatus::Answered => {
                self.session.id = self.outcome.host_session.clone();
                return Ok(ending);
            }
            EndStatus::SessionLost => {
                self.context.commands.log.write("The host has lost the session, so the step starts afresh.");
                self.session.abandon();
                return self.until_answered();
            }
            EndStatus::TransientFault(message) => StepError::Transient(message.clone()).into(),
            EndStatus::UsageLimit { message, resets_at } => {
                StepError::blocked_by(Obstacle::Limit { resets_at: *resets_at }, message).into()
            }
            // The run itself is not at a cap, so it goes on with another share, or from the queue.
            EndStatus::OverBudget if batch_share.is_some() => StepError::Interrupted.into(),
            EndStatus::OverBudget => self.over_dollars().into(),
            EndStatus::SignedOut(message) => StepError::blocked_by(Obstacle::SignIn, message).into(),
            EndStatus::Blocked(message) => StepError::blocked(message).into(),
            EndStatus::NoAnswer => {
                self.session.close();
                let program = invocation.command.get_program().display();
                anyhow!("{program} ended without an answer, with {status}\n{}", stderr.trim())
            }
            EndStatus::Failed(message) => {
                self.session.close();
                anyhow!("{message}")
            }
        };
        if self.session.id.is_none() {
            self.session.abandon();
        }
        Err(error)
    }

    fn take_in(&mut self, ending: &Ending) {
        self.session.charge(ending, self.outcome);
        self.outcome.cost_unknown |= !self.context.host().abilities().counts_dollars;
        self.refusals.add(ending);
        self.outcome.artifacts.extend(self.context.existing_files(&ending.written_files));
        if ending.status != EndStatus::Answered {
            return;
        }
        // Asked for its status, an agent may give nothing else. Its report then stands.
        let (said, earlier) = (ending.report.trim(), &self.outcome.report);
        let can_stand = !earlier.is_empty() && orchd_daemon::statement(earlier) == Statement::Missing;
        self.outcome.report = if can_stand && (said.is_empty() || orchd_daemon::is_bare_status(said)) {
            format!("{said}\n\n{earlier}").trim().to_owned()
        } else {
            ending.report.clone()
        };
        if let Some(answer) = &ending.answer {
            self.take_in_reason(answer);
        }
    }

    /// The reason for a failure becomes the step's error, but that for a success has only the report.
    fn take_in_reason(&mut self, answer: &Answer) {
        let (report, reason) = (&mut self.outcome.report, answer.reason.trim());
        // A built-in step reads facts from its report, and its own schema has room for every finding.
        let is_built_in = self.context.claim.definition.uses.is_some();
        if answer.status != AnswerStatus::Done || is_built_in {
            if report.is_empty() {
                *report = reason.to_owned();
            }
        } else if !report.contains(reason) {
            // As a quotation, none of its lines can count as a status line.
            *report = format!("{report}\n\n> {}", reason.replace('\n', "\n> ")).trim().to_owned();
        }
    }

    /// Returns the host's exit status, and the end of its standard error.
    fn run_host(&mut self, invocation: &mut Invocation) -> anyhow::Result<(ExitStatus, String)> {
        let Invocation { command, stdin, reader } = invocation;
        let context = self.context;
        let log = &context.commands.log;
        let mut stderr = String::new();
        let status = context.commands.stream(command, stdin, &mut |stream, lines| {
            if stream == Stream::Err {
                log.write(lines);
                lines.lines().for_each(|line| reader.read_error_line(line));
                stderr = format!("{}{lines}", tail(&stderr, 1000));
                return Ok(());
            }
            for line in lines.lines() {
                for event in reader.read_line(line) {
                    match event {
                        Event::Log(text) => log.write(&text),
                        Event::Session(id) => self.outcome.host_session = Some(id),
                        Event::ToolCall(activity) => {
                            context.show_activity(&activity);
                            self.keep_session()?;
                            self.check_tokens(reader.tokens())?;
                        }
                        Event::TokensSpent => self.check_tokens(reader.tokens())?,
                        Event::Lingering if waits_for_its_command(&reader.ending()) => {
                            context.show_activity("waits for a command in the background");
                        }
                        Event::Lingering => bail!(HasAnswered),
                        Event::Abort(reason) => bail!(reason),
                    }
                }
            }
            Ok(())
        })?;
        Ok((status, stderr))
    }

    /// From its first call on, a session holds work that must not be done twice.
    fn keep_session(&mut self) -> anyhow::Result<()> {
        if self.session.id == self.outcome.host_session {
            return Ok(());
        }
        self.session.id = self.outcome.host_session.clone();
        self.session.save(self.context)
    }

    /// The daemon checks the budget between steps. This stops one step that would run far past it.
    fn check_tokens(&self, uncharged: u64) -> Result<(), StepError> {
        let total = self.context.claim.run_tokens + self.outcome.tokens + uncharged;
        if let Some(cap) = self.context.run.budget.tokens
            && total >= cap
        {
            let message = format!("the run has used {total} of its {cap} tokens");
            return Err(StepError::blocked_by(Obstacle::Budget, message));
        }
        Ok(())
    }

    fn dollars_used(&self) -> f64 {
        self.context.claim.run_cost_usd + self.outcome.cost_usd
    }

    fn dollars_left(&self) -> Result<Option<f64>, StepError> {
        let Some(cap) = self.context.run.budget.usd else { return Ok(None) };
        if self.dollars_used() >= cap {
            return Err(self.over_dollars());
        }
        Ok(Some(cap - self.dollars_used()))
    }

    /// What `orchd work` lets the agent spend, if that is less than its run has left.
    fn tighter_batch_share(&self, run_has_left: Option<f64>) -> Result<Option<f64>, StepError> {
        match self.context.worker.reporter.allowance(self.context.claim.host) {
            Allowance::Dollars(share) if run_has_left.is_none_or(|left| share < left) => Ok(Some(share)),
            Allowance::Dollars(_) | Allowance::Unlimited => Ok(None),
            Allowance::Nothing | Allowance::AtLimit => Err(StepError::Interrupted),
        }
    }

    fn over_dollars(&self) -> StepError {
        let cap = self.context.run.budget.usd.unwrap_or_default();
        let message = format!("the run has used ${:.2} of its ${cap}", self.dollars_used());
        StepError::blocked_by(Obstacle::Budget, message)
    }
}

/// A test run and a dev server look alike. The agent is told that a turn without a status means a wait.
fn waits_for_its_command(ending: &Ending) -> bool {
    ending.status == EndStatus::Answered
        && ending.answer.is_none()
        && ending.report.len() <= LONGEST_INTERIM_BYTES
        && orchd_daemon::statement(&ending.report) == Statement::Missing
}
