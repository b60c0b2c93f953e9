//! A conversation's start and end, and what every event tells of it.

use orchd_proto::envelope::Envelope;
use orchd_proto::event::{Event, EventKind, StartCause};

use super::background;
use crate::engine::context::Context;
use crate::engine::{loops, runs, tracking};
use crate::error::Result;
use crate::policy::loops::Loop;

use crate::policy::session::Advice;
use crate::policy::text::{digest, gist};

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
    if session.may_follow_a_clear(follows_clear) {
        succeed_cleared_session(context, follows_clear)?;
    }
    Ok(())
}

/// After a `/clear` the same host process goes on under a new id, with its agents, its run and its paused loop.
fn succeed_cleared_session(context: &mut Context, follows_clear: bool) -> Result<()> {
    let Some(pid) = context.session.host_pid else { return Ok(()) };
    let Some(mut earlier) = context.tx.previous_session(pid, context.session.id())? else { return Ok(()) };
    if !context.session.succeeds(&earlier, follows_clear) {
        return Ok(());
    }
    context.session.take_over_from(&mut earlier);
    context.tx.save_session(&earlier)?;
    runs::move_to_successor(context.transaction, earlier.id(), context.session.id())?;
    loops::move_to_successor(context.transaction, earlier.id(), context.session.id())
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
        background::end_all_but(context, &[])?;
        lift_suspensions(context)?;
    }
    if cause == StartCause::Fork {
        context.session.memory.forked_at.get_or_insert(context.now);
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
    if let Some(mut own_loop) = context.tx.loop_of(context.session.id())?.filter(Loop::is_suspended) {
        own_loop.resume();
        loops::save(context.transaction, &own_loop)?;
    }
    Ok(())
}

/// The same session may be resumed later, so nothing here is final.
pub fn ended(context: &mut Context, cleared: bool) -> Result<()> {
    context.session.view.ended_at = Some(context.now);
    context.session.orchestration = (&context.facts.settings().orchestration).into();
    context.session.memory.awaits_successor = cleared;
    if let Some(mut own_loop) = context.tx.loop_of(context.session.id())?.filter(Loop::is_running) {
        own_loop.suspend(cleared);
        loops::save(context.transaction, &own_loop)?;
    }
    if cleared {
        return Ok(());
    }
    tracking::abandon(context, |_| true)?;
    background::end_all_but(context, &[])?;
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
