//! Executions that a script or a headless worker carries out, and tells orchd about.

use crate::engine::briefing::{self, Request};
use crate::engine::context::Context;
use crate::engine::passing::{self, Receipt, Recipient};
use crate::error::Result;
use crate::policy::brief;
use crate::policy::execution::{Call, Ending, Execution, Launch, Work};
use crate::policy::handoff::Delivery;
use crate::policy::redact::redact;

/// What it ended with, redacted.
pub struct LastWords {
    report: String,
    setback: Option<Ending>,
}

pub struct Completion {
    pub ending: LastWords,
    pub tokens: Option<u64>,
    pub files_changed: Vec<String>,
}

/// A running execution that is not stored yet. The caller is handed its brief, which counts as delivery.
pub fn prepare(context: &mut Context, call_id: &str, request: Request) -> Result<Execution> {
    let session = &context.session;
    let recipient = Recipient { execution_id: Execution::id_for_call(session, call_id), parent: None };
    let in_session =
        Request { session: Some(session), recipient: Some(recipient.clone()), ..request.clone() };
    let brief = briefing::for_prompt(context.transaction, context.facts, &in_session)?;
    let receipt =
        Receipt { session, recipient: &recipient, role: request.role, delivery: Delivery::InPrompt };
    passing::record(context.transaction, context.facts, &brief.offer, &receipt)?;
    let additions = brief.sections.around(request.task);
    context.count_injection(additions.before.len() + additions.after.len())?;
    let host = context.facts.host;
    let call = Call {
        tool_use_id: call_id.to_owned(),
        time: context.now,
        subagent_type: host.words.default_type.to_owned(),
        task: request.task.to_owned(),
        own_role: Some(request.role.to_owned()),
        model_recommendation: Some(brief::recommend_model(
            request.to_give,
            &additions.around(request.task),
            host,
        )),
        additions,
        step: request.step.map(|brief| brief.step.clone()),
        chain: brief.chain,
        scripted: true,
        launch: Some(Launch { handoffs: brief.handoffs, ..Launch::default() }),
        ..Call::default()
    };
    let mut execution = Execution::of_call(&context.session, call);
    execution.work = Some(Work::new(&execution.id, context.now));
    Ok(execution)
}

pub fn complete(context: &Context, execution: &mut Execution, completion: Completion) -> Result<()> {
    // A worker has no count for an attempt that was cut short, and gives 0.
    let tokens = completion.tokens.filter(|tokens| *tokens > 0 || execution.step().is_none());
    if let Some(work) = &mut execution.work {
        match completion.ending {
            LastWords { report, setback: None } => work.end(context.now, Ending::Report(report)),
            LastWords { report, setback: Some(ending) } => {
                work.end_after_reporting(context.now, report, ending)
            }
        }
        work.measure(tokens, None);
        work.files_changed.extend(completion.files_changed);
    }
    context.transaction.save_execution(execution)
}

/// Redacted now, since a summary could cut a key short of its pattern.
/// `setback` is the kind of ending that an error makes.
pub fn ending(report: &str, error: Option<&str>, setback: fn(String) -> Ending) -> LastWords {
    let setback = error.map(|error| setback(redact(error).into_owned()));
    LastWords { report: redact(report).into_owned(), setback }
}
