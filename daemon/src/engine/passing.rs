//! Chooses the reports for a brief, and records those that went with no route as handoffs too.

use orchd_proto::rpc::HandoffOrigin;
use orchd_proto::settings::RecentReports;

use super::context::Context;
use super::facts::Facts;
use super::report_files::ReportFiles;
use super::transaction::Transaction;
use crate::error::Result;
use crate::policy::brief::is_brief;
use crate::policy::brief::recent::{self, AgentReport, Offer, Offered, Span, Wishes};
use crate::policy::brief::reports::{self, Report};
use crate::policy::execution::{Call, Execution};
use crate::policy::fence::defuse;
use crate::policy::handoff::{Delivery, Handoff, HandoffState};
use crate::policy::ids::ExecutionId;
use crate::policy::message::message;
use crate::policy::redact::{MARK, redact};
use crate::policy::session::Session;
use crate::policy::text::gist;
use crate::store::Tx;

/// More routed handoffs than this wait for the role's next agent.
const MAX_ROUTED: usize = 12;

/// The execution that a brief is for, and the agent that asked for it.
#[derive(Clone)]
pub struct Recipient {
    pub execution_id: ExecutionId,
    pub parent: Option<String>,
}

impl Recipient {
    pub fn of(call: &Call, session: &Session) -> Self {
        Self { execution_id: Execution::id_for_call(session, &call.tool_use_id), parent: call.parent.clone() }
    }
}

/// An agent that does no step of a run.
pub struct Spawn<'a> {
    pub session: &'a Session,
    pub task: &'a str,
    pub role: &'a str,
    /// `None` for an agent that is resumed, or that has no call. It gets only what is routed to it.
    pub recipient: Option<&'a Recipient>,
}

#[derive(Default)]
pub struct Selection {
    /// Those whose text goes into the brief.
    pub carried: Vec<Report>,
    /// Those that get a line each, oldest first.
    pub listed: Vec<AgentReport>,
    /// The ids of the handoffs whose report the task holds already.
    pub pasted: Vec<String>,
    /// The longest chain of declarations among them.
    pub chain: Vec<String>,
    pub offer: Offer,
    /// The agents whose reports it has dealt with.
    senders: Vec<ExecutionId>,
}

impl Selection {
    /// Returns whether `task` holds the report already.
    fn carry(&mut self, report: Report, task: &str) -> bool {
        // A stored report has lost its secrets, and a pasted one has not.
        let is_there = reports::is_in(task, &report.id)
            || recent::is_pasted(task, &report.text)
            || (report.text.contains(MARK) && recent::is_pasted(&redact(task), &report.text));
        if is_there {
            self.pasted.push(report.id);
        } else {
            self.carried.push(report);
        }
        is_there
    }

    fn offer(&mut self, report: &AgentReport, to: &Recipient, origin: HandoffOrigin, was_pasted: bool) {
        let (id, sender) = (report.handoff_to(&to.execution_id), report.execution_id.clone());
        self.senders.push(sender.clone());
        self.offer.reports.push(Offered { id, sender, origin, was_pasted });
    }
}

fn audience_of(session: &Session, parent: Option<&str>) -> String {
    recent::audience(session.id(), &session.lineage, parent)
}

/// A step gets what its needs give it, and nothing else.
pub fn for_step(needed: &[Report], task: &str) -> Selection {
    let mut selection = Selection::default();
    for report in needed {
        selection.carry(report.clone(), task);
    }
    selection
}

/// Of the parent's latest reports, those past `max_carried` are listed instead.
pub fn for_spawn(tx: &Tx, facts: &Facts, spawn: &Spawn, max_carried: usize) -> Result<Selection> {
    let &Spawn { session, task, role, recipient } = spawn;
    let mut selection = Selection::default();
    let wishes = Wishes::of(task);
    if !wishes.only_named {
        for id in handoffs_for(tx, facts, session, role)?.into_iter().take(MAX_ROUTED) {
            let Some((handoff, text)) = tx.handoff_with_report(&id)? else { continue };
            if handoff.chain.len() > selection.chain.len() {
                selection.chain = handoff.chain;
            }
            let sender = tx.agent_report(&handoff.from_execution)?.map_or(handoff.from, |it| it.label());
            selection.senders.push(handoff.from_execution);
            selection.carry(Report { id, sender, sender_session: Some(handoff.session_id), text }, task);
        }
    }
    let Some(recipient) = recipient else { return Ok(selection) };
    if is_brief(task) && reports::any_in(task) {
        return Ok(selection);
    }
    let carry = |selection: &mut Selection, report: &AgentReport, origin| -> Result<()> {
        let id = report.handoff_to(&recipient.execution_id).to_string();
        let text = tx.report(&report.report_id)?;
        let sender_session = Some(report.session_id.clone());
        let was_pasted = selection.carry(Report { id, sender: report.label(), sender_session, text }, task);
        selection.offer(report, recipient, origin, was_pasted);
        Ok(())
    };
    let audience = audience_of(session, recipient.parent.as_deref());
    for name in wishes.names.iter().take(recent::MAX_LATEST) {
        let Some(report) = named(tx, session, &audience, name)? else { continue };
        if !selection.senders.contains(&report.execution_id) {
            carry(&mut selection, &report, HandoffOrigin::Named)?;
        }
    }
    let carries_latest = match facts.settings().handoffs.recent {
        _ if wishes.only_named => return Ok(selection),
        RecentReports::Off => return Ok(selection),
        RecentReports::Listed => false,
        RecentReports::Whole => true,
    };
    let mut all = tx.last_agent_reports(&audience, (recent::MAX_LATEST + recent::LISTED) as u32)?;
    let Some(span) = span_in_batch(tx, &audience, &all)? else { return Ok(selection) };
    selection.offer.span = Some(span);
    all.truncate(all.iter().take_while(|report| report.number >= span.first).count() + recent::LISTED);
    all.retain(|report| !selection.senders.contains(&report.execution_id));
    let room = max_carried.saturating_sub(selection.carried.len());
    for (newer, report) in all.into_iter().enumerate().rev() {
        let is_latest = report.number >= span.first;
        if is_latest && carries_latest && newer < room {
            carry(&mut selection, &report, HandoffOrigin::Recent)?;
            continue;
        }
        if is_latest {
            selection.offer(&report, recipient, HandoffOrigin::Recent, false);
        }
        selection.listed.push(report);
    }
    Ok(selection)
}

/// A report that comes in between two spawns of one batch takes nothing away from the second.
fn span_in_batch(tx: &Tx, audience: &str, newest_first: &[AgentReport]) -> Result<Option<Span>> {
    let Some(span) = recent::latest(newest_first) else { return Ok(None) };
    let of_batch = tx.join_spawn_batch(audience, span.first)?;
    Ok(Some(Span { first: of_batch.map_or(span.first, |first| first.min(span.first)), ..span }))
}

pub fn batch_ended(context: &Context, agent_id: Option<&str>) -> Result<()> {
    context.tx.end_spawn_batch(&audience_of(&context.session, agent_id), context.session.id())
}

/// The ids of the handoffs that wait for a role.
pub fn handoffs_for(tx: &Tx, facts: &Facts, session: &Session, role: &str) -> Result<Vec<String>> {
    let catalog = facts.catalog()?;
    let pending = tx.pending_handoffs(session.id())?.into_iter();
    Ok(pending.filter(|(_, recipient)| catalog.same_role(recipient, role)).map(|(id, _)| id).collect())
}

/// An id may name any report of the project. A role, a type or a name is one of the parent's own agents.
fn named(tx: &Tx, session: &Session, audience: &str, name: &str) -> Result<Option<AgentReport>> {
    match tx.execution_known_as(name)? {
        Some(execution) if execution.project == session.view.project => tx.agent_report(&execution.id),
        Some(_) | None => tx.agent_report_called(audience, name),
    }
}

/// Why a spawn is refused, if it names a report that does not exist.
pub fn unknown_report(context: &Context, parent: Option<&str>, prompt: &str) -> Result<Option<String>> {
    let audience = audience_of(&context.session, parent);
    for name in Wishes::of(prompt).names.into_iter().take(recent::MAX_LATEST) {
        if named(context.tx, &context.session, &audience, name)?.is_some() {
            continue;
        }
        let known = context.tx.last_agent_reports(&audience, 2 * recent::LISTED as u32)?;
        let known: Vec<_> = known
            .iter()
            .map(|report| defuse(&format!("{}: {}", report.execution_id, report.label())))
            .collect();
        return Ok(Some(message!("unknown_report", "name": defuse(&gist(name, 80)), "known": known)));
    }
    Ok(None)
}

/// The agent that an offer went to.
pub struct Receipt<'a> {
    pub session: &'a Session,
    pub recipient: &'a Recipient,
    pub role: &'a str,
    pub delivery: Delivery,
}

/// Makes a handoff of each report in an offer, and takes its spawn as the parent's latest batch.
pub fn record(transaction: &Transaction, facts: &Facts, offer: &Offer, receipt: &Receipt) -> Result<()> {
    let (tx, Receipt { session, recipient, role, delivery }) = (transaction.tx, receipt);
    let state = match delivery {
        Delivery::AtStart => HandoffState::Unconfirmed(recipient.execution_id.clone()),
        Delivery::InPrompt => HandoffState::Delivered(recipient.execution_id.clone()),
    };
    for Offered { id, sender, origin, .. } in &offer.reports {
        if let Some(known) = tx.handoff(id)? {
            if !matches!(known.state, HandoffState::Delivered(_)) {
                tx.set_handoff_state(id, &state)?;
            }
            continue;
        }
        // Its conversation may have been forgotten since.
        let Some(report) = tx.agent_report(sender)? else { continue };
        let handoff = Handoff {
            id: id.clone(),
            time: transaction.now,
            session_id: session.id().clone(),
            from: report.role,
            to: (*role).to_owned(),
            state: state.clone(),
            origin: *origin,
            suggestion: String::new(),
            from_execution: sender.clone(),
            run_id: None,
            step: None,
            declaration: None,
            chain: Vec::new(),
        };
        // The sender has the text, and a copy would outlast a `forget` of the sender's conversation.
        tx.add_handoff(&session.view.project, &handoff, "")?;
    }
    if let Some(span) = offer.span {
        // The next batch will list these, and writing them now keeps that off its spawns' path.
        let files = ReportFiles::under(transaction, facts, &session.start_folder)?;
        for report in tx.mark_reports_passed(&audience_of(session, recipient.parent.as_deref()), span)? {
            files.place_of(&report);
        }
    }
    Ok(())
}
