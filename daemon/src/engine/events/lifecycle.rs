//! A conversation's start and end, and what every event tells of it.

use orchd_proto::envelope::Envelope;
use orchd_proto::event::{Event, EventKind, StartCause};
use orchd_proto::rpc::LoopStatus;

use crate::engine::context::Context;

use crate::engine::{loops, runs, tracking};
use crate::error::Result;
use crate::policy::continuation::Loop;

use crate::policy::session::Advice;
use crate::policy::text::{digest, gist};

const CLEARED: &str = "its conversation was cleared";
const SHOWN_PROBLEMS: usize = 5;

pub fn note_event(context: &mut Context, envelope: &Envelope, event: &Event) -> Result<()> {
    let session = &mut context.session;
    session.view.events += 1;
    session.view.worker = session.view.worker.take().or_else(|| envelope.worker.clone());
    if let (Some(cwd), None) = (&event.cwd, &event.agent_id) {
        session.view.cwd = cwd.clone();
    }
    if let Some(pid) = envelope.host_pid
        && session.host_pid != Some(pid)
    {
        session.host_pid = envelope.host_pid;
        session.memory.host_is_visible = context.facts.is_alive(pid)?;
        context.tx.place_session(session)?;
    }
    let follows_clear = matches!(event.kind, EventKind::SessionStarted(StartCause::Clear));
    if (session.view.events == 1 || follows_clear) && session.lineage == session.id() {
        succeed_cleared_session(context, follows_clear)?;
    }
    Ok(())
}

/// After a `/clear` the same host process goes on under a new id, with its agents, its run and its paused loop.
fn succeed_cleared_session(context: &mut Context, follows_clear: bool) -> Result<()> {
    let Some(pid) = context.session.host_pid else { return Ok(()) };
    let earlier = context.tx.previous_session(pid, context.session.id())?;
    let same_project = earlier.filter(|earlier| earlier.view.project == context.session.view.project);
    let Some(mut earlier) = same_project.filter(|earlier| follows_clear || earlier.memory.awaits_successor)
    else {
        return Ok(());
    };
    earlier.memory.awaits_successor = false;
    context.tx.save_session(&earlier)?;

    let session = &mut context.session;
    session.lineage = earlier.lineage.clone();
    session.memory.rewrites_are_lost = earlier.memory.rewrites_are_lost;
    runs::move_to_successor(context.transaction, earlier.id(), session.id())?;
    if let Some(mut state) = context.tx.loop_of(earlier.id())?.filter(|state| !state.has_ended()) {
        loops::cancel(context.transaction, earlier.id(), true)?;
        state.halt(LoopStatus::Paused, CLEARED);
        state.view.session_id = session.id().to_owned();
        state.transcript_offset = 0;
        loops::save(context.transaction, &state)?;
    }
    let view = &mut session.view;
    (view.current_agent, view.domain, view.sprint) =
        (earlier.view.current_agent, earlier.view.domain, earlier.view.sprint);
    Ok(())
}

pub fn started(context: &mut Context, event: &Event, cause: StartCause) -> Result<()> {
    context.session.view.ended_at = None;
    // The host gives its definition to an agent that it was started as.
    let catalog = context.facts.catalog()?;
    let started_as = event.agent_type.as_ref().and_then(|name| catalog.get(name));
    if started_as.is_some() {
        context.session.set_current_agent(started_as);
    }
    if cause == StartCause::Resume {
        // A new host process has none of the old one's agents.
        let now = context.now;
        tracking::abandon(context, |execution| execution.started_at() < now)?;
        lift_suspensions(context)?;
    }
    let still_has_it = context.session.memory.has_mandate && cause != StartCause::Compact;
    if context.session.is_worker() {
        return Ok(());
    }
    if context.tx.open_run_id_of(context.session.id())?.is_some() {
        context.session.advise(Advice::Plan);
    }
    if still_has_it {
        return Ok(());
    }
    context.session.memory.has_mandate = true;
    // These go first. If nobody hears this event, they wait for the next one.
    let has_mandate = context.session.view.current_agent.is_some() && started_as.is_none();
    let outbox = &mut context.session.memory.outbox;
    outbox.retain(|advice| !matches!(advice, Advice::Mandate | Advice::Protocol));
    outbox.splice(..0, has_mandate.then_some(Advice::Mandate).into_iter().chain([Advice::Protocol]));
    if context.session.view.sprint {
        context.session.advise(Advice::Sprint);
    }
    Ok(())
}

fn lift_suspensions(context: &Context) -> Result<()> {
    runs::lift_suspension(context)?;
    if let Some(mut state) = context.tx.loop_of(context.session.id())?.filter(|state| state.suspended) {
        state.resume();
        loops::save(context.transaction, &state)?;
    }
    Ok(())
}

/// The same session may be resumed later, so nothing here is final.
pub fn ended(context: &mut Context, cleared: bool) -> Result<()> {
    context.session.view.ended_at = Some(context.now);
    context.session.orchestration = context.facts.settings().orchestration.clone();
    context.session.memory.awaits_successor = cleared;
    if let Some(mut state) = context.tx.loop_of(context.session.id())?.filter(Loop::is_running) {
        state.halt(LoopStatus::Paused, if cleared { CLEARED } else { "its conversation ended" });
        state.suspended = true;
        loops::save(context.transaction, &state)?;
    }
    if cleared {
        return Ok(());
    }
    tracking::abandon(context, |_| true)?;
    runs::suspend(context)
}

/// Shows the user the faults in their settings, once for each state of the files.
pub fn show_settings_problems(context: &mut Context) -> Result<()> {
    let problems = context.facts.config.problems.iter().take(SHOWN_PROBLEMS);
    let lines: Vec<_> =
        problems.map(|problem| format!("orchd: {}", gist(&problem.to_string(), 600))).collect();
    let state = (!lines.is_empty()).then(|| digest(&lines.concat()));
    if context.tx.note_problems(&context.facts.project, state)? {
        context.answer.notices.extend(lines);
    }
    Ok(())
}
