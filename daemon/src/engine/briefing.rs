//! Gathers what goes into a brief, whichever way it will reach its agent.

use std::path::Path;

use orchd_proto::event::TaskState;

use super::board::board_of;
use super::facts::Facts;
use super::transaction::Transaction;
use crate::error::Result;
use crate::policy::agent::Agent;
use crate::policy::brief::reports::{self, Report};
use crate::policy::brief::staging::{self, Material};
use crate::policy::brief::{self, Sections};
use crate::policy::catalog::keywords;
use crate::policy::execution::{Call, StepRef};
use crate::policy::message::message;

use crate::policy::session::Session;
use crate::policy::text::{clip, head};

use crate::store::Tx;

/// More handoffs than this wait for the role's next agent.
const MAX_HANDOFFS: usize = 12;
const SEARCH_WORDS: usize = 8;

/// What a run's step adds to its agent's brief.
pub struct StepBrief {
    pub step: StepRef,
    pub instructions: String,
    /// The JSON Schema that its output must fit.
    pub output_schema: Option<String>,
    pub model: Option<String>,
    /// The reports of the steps that it needs.
    pub reports: Vec<Report>,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub task: &'a str,
    /// Whether the host withholds the user's and the project's rules from the agent.
    pub needs_rules: bool,
    pub role: &'a str,
    /// The agent whose definition the brief is to hold.
    pub to_give: Option<&'a Agent>,
    /// False for a prompt that was built elsewhere, which gets only what is addressed to it.
    pub with_context: bool,
    pub with_handoffs: bool,
    pub step: Option<&'a StepBrief>,
    pub session: Option<&'a Session>,
    /// Where the agent may read the reports that do not fit.
    pub folder: &'a Path,
}

impl<'a> Request<'a> {
    pub fn for_call(call: &'a Call, session: &'a Session, facts: &'a Facts) -> Result<Self> {
        let catalog = facts.catalog()?;
        Ok(Self {
            task: &call.task,
            needs_rules: facts.host.lacks_rules(&call.subagent_type),
            role: call.role_to_give.as_ref().or(call.own_role.as_ref()).unwrap_or(&call.subagent_type),
            to_give: call.role_to_give.as_ref().and_then(|name| catalog.get(name)),
            with_context: !call.self_briefed,
            session: Some(session),
            ..Self::for_task("", "", &session.start_folder)
        })
    }

    /// A request for an agent of the host's default type that is given no definition.
    pub fn for_task(task: &'a str, role: &'a str, folder: &'a Path) -> Self {
        Self {
            task,
            needs_rules: false,
            role,
            to_give: None,
            with_context: true,
            with_handoffs: true,
            step: None,
            session: None,
            folder,
        }
    }
}

pub struct Brief {
    pub sections: Sections,
    pub handoffs: Vec<String>,
    /// The longest chain of declarations among them.
    pub chain: Vec<String>,
}

/// A brief for a prompt, within the budgets of the settings.
pub fn for_prompt(transaction: &Transaction, facts: &Facts, request: &Request) -> Result<Brief> {
    let tx = transaction.tx;
    let settings = facts.settings();
    let (reports, chain) = addressed_reports(tx, facts, request)?;
    let mut sections =
        sections(tx, facts, request, settings.briefs.definition_budget, settings.briefs.context_budget)?;
    sections.handoffs =
        report_section(transaction, facts, &reports, settings.handoffs.budget, request.folder)?;
    Ok(Brief { sections, handoffs: reports.into_iter().map(|report| report.id).collect(), chain })
}

/// A brief to send at an agent's start, within the host's limit, and the handoffs in it.
pub fn for_start(
    transaction: &Transaction,
    facts: &Facts,
    request: &Request,
) -> Result<(String, Vec<String>)> {
    let tx = transaction.tx;
    let briefs = &facts.settings().briefs;
    let (mut reports, _) = addressed_reports(tx, facts, request)?;
    let (definition, context) = if reports.is_empty() { (5_000, 2_000) } else { (2_000, 1_000) };
    let mut sections = sections(
        tx,
        facts,
        request,
        briefs.definition_budget.min(definition),
        briefs.context_budget.min(context),
    )?;
    sections.instructions = clip(&sections.instructions, 2_000);
    let units = |text: &str| text.encode_utf16().count();
    let room = facts.host.max_context.saturating_sub(units(&sections.clone().without_task()));
    reports.truncate(room / (2 * reports::FRAME));
    let mut budget = facts.settings().handoffs.budget.min(room - reports.len() * reports::FRAME);
    sections.handoffs = report_section(transaction, facts, &reports, budget, request.folder)?;
    // The host counts an emoji as two.
    while budget > 0 && units(&sections.handoffs) > room {
        budget /= 2;
        sections.handoffs = report_section(transaction, facts, &reports, budget, request.folder)?;
    }
    Ok((
        clip(&sections.without_task(), facts.host.max_context),
        reports.into_iter().map(|report| report.id).collect(),
    ))
}

/// The ids of the handoffs that wait for a role.
pub fn handoffs_for(tx: &Tx, facts: &Facts, session: &Session, role: &str) -> Result<Vec<String>> {
    let catalog = facts.catalog()?;
    let pending = tx.pending_handoffs(session.id())?.into_iter();
    Ok(pending.filter(|(_, recipient)| catalog.same_role(recipient, role)).map(|(id, _)| id).collect())
}

/// The reports that the task does not hold yet, and the chain that led to them.
fn addressed_reports(tx: &Tx, facts: &Facts, request: &Request) -> Result<(Vec<Report>, Vec<String>)> {
    let mut addressed = request.step.map(|step| step.reports.clone()).unwrap_or_default();
    let mut chain = Vec::new();
    if let Some(session) = request.session.filter(|_| request.with_handoffs) {
        for id in handoffs_for(tx, facts, session, request.role)?.into_iter().take(MAX_HANDOFFS) {
            let Some((handoff, text)) = tx.handoff_with_report(&id)? else { continue };
            chain = std::cmp::max_by_key(chain, handoff.chain, Vec::len);
            addressed.push(Report { id, sender: handoff.from, text });
        }
    }
    addressed.retain(|report| !reports::is_in(request.task, &report.id));
    Ok((addressed, chain))
}

fn report_section(
    transaction: &Transaction,
    facts: &Facts,
    reports: &[Report],
    budget: usize,
    folder: &Path,
) -> Result<String> {
    let report_folder = if reports::all_fit(reports, budget) { None } else { facts.report_folder(folder)? };
    Ok(reports::section(reports, budget, |report| {
        let path = transaction.queue_report_file(report_folder.as_ref()?, &report.text);
        Some(path.display().to_string())
    }))
}

fn sections(
    tx: &Tx,
    facts: &Facts,
    request: &Request,
    definition_budget: usize,
    context_budget: usize,
) -> Result<Sections> {
    let mut sections = Sections::default();
    if let Some(agent) = request.to_give {
        sections.agent_context = brief::agent_context(agent, definition_budget);
    }
    if let Some(step) = request.step {
        let unsaid = |text: String| if request.task.contains(text.trim()) { String::new() } else { text };
        sections.instructions = unsaid(step.instructions.clone());
        sections.output_format = unsaid(message!("step_output", "schema": step.output_schema));
    }
    if request.with_context && context_budget > 0 {
        let task = format!("{}\n{}", request.task, sections.instructions);
        sections.project_context = project_context(tx, facts, request, &task, context_budget)?;
    }
    Ok(sections)
}

fn project_context(tx: &Tx, facts: &Facts, request: &Request, task: &str, budget: usize) -> Result<String> {
    let rules = if request.needs_rules { facts.rules()? } else { &[] };
    let mut issues = Vec::new();
    for number in staging::issue_numbers(task) {
        issues.extend(facts.issue_file(number)?);
    }
    let mut words = keywords(head(task, 500));
    words.truncate(SEARCH_WORDS);
    let mut material = Material {
        rules,
        technologies: &facts.stack()?.technologies,
        test_command: facts.stack()?.test_command.as_deref(),
        decisions: tx.shared_decisions(&facts.project, &words)?,
        issues,
        ..Material::default()
    };
    if let Some(session) = request.session {
        material.pending_tasks = tx.tasks(session.id(), TaskState::Pending)?;
        material.notes = tx.notes(&board_of(tx, session)?)?;
        material.notes.retain(|note| !note.value.is_empty());
    }
    Ok(staging::section(material, task, request.role, facts.catalog()?, budget))
}
