//! Gathers what goes into a brief, whichever way it will reach its agent.

use std::path::Path;

use orchd_proto::event::TaskState;

use super::board::shared_notes;
use super::facts::Facts;
use super::passing::{self, Receipt, Recipient, Selection};
use super::report_files::ReportFiles;
use super::transaction::Transaction;
use crate::error::Result;
use crate::policy::agent::Agent;
use crate::policy::brief::recent::{self, Offer, Wishes};
use crate::policy::brief::records;
use crate::policy::brief::reports::{self, Report};
use crate::policy::brief::staging::{self, Material};
use crate::policy::brief::{self, Sections};
use crate::policy::execution::{Call, StepRef};
use crate::policy::handoff::Delivery;
use crate::policy::message::message;
use crate::policy::session::Session;
use crate::policy::text::{clip, length};

/// The host takes so little at an agent's start that only this many reports go there as text.
const CARRIED_AT_START: usize = 4;

/// What a run's step adds to its agent's brief.
pub struct StepBrief {
    pub step: StepRef,
    pub instructions: String,
    /// What it is told if it is done again.
    pub round_note: Option<String>,
    /// The JSON Schema that its output must fit.
    pub output_schema: Option<String>,
    pub model: Option<String>,
    /// The reports of the steps that it needs.
    pub reports: Vec<Report>,
}

#[derive(Clone)]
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
    /// Whether the agent has a tool that runs commands.
    pub may_run_tests: bool,
    /// Set for a new agent in a conversation, which gets the reports of its parent's earlier ones.
    pub recipient: Option<Recipient>,
    pub step: Option<&'a StepBrief>,
    pub session: Option<&'a Session>,
    /// Where the agent may read the reports that do not fit.
    pub folder: &'a Path,
}

impl<'a> Request<'a> {
    pub fn for_call(call: &'a Call, session: &'a Session, facts: &'a Facts) -> Result<Self> {
        let catalog = facts.catalog()?;
        let own_agent = catalog.of_type(&call.subagent_type);
        Ok(Self {
            task: &call.task,
            needs_rules: facts.host.lacks_rules(&call.subagent_type),
            role: call.role_to_give.as_ref().or(call.own_role.as_ref()).unwrap_or(&call.subagent_type),
            to_give: call.role_to_give.as_ref().and_then(|name| catalog.get(name)),
            with_context: !call.self_briefed,
            may_run_tests: !own_agent.is_some_and(|agent| catalog.traits(&agent.name).cannot_run_commands),
            recipient: Some(Recipient::of(call, session)),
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
            may_run_tests: true,
            recipient: None,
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
    pub offer: Offer,
}

/// A brief for a prompt, within the budgets of the settings.
pub fn for_prompt(transaction: &Transaction, facts: &Facts, request: &Request) -> Result<Brief> {
    let (briefs, budget) = (&facts.settings().briefs, facts.settings().handoffs.budget);
    let selection = select(transaction, facts, request, recent::MAX_LATEST)?;
    let mut sections =
        sections(transaction, facts, request, briefs.definition_budget, briefs.context_budget)?;
    let list = list_of(transaction, facts, request, &selection)?;
    sections.handoffs =
        with_list(&report_section(transaction, facts, request, &selection.carried, budget)?, &list);
    let Selection { carried, pasted, chain, offer, .. } = selection;
    let handoffs = carried.into_iter().map(|report| report.id).chain(pasted).collect();
    Ok(Brief { sections, handoffs: without_offered(handoffs, &offer), chain, offer })
}

/// A brief to send at an agent's start, within the host's limit, and the handoffs in it.
pub fn for_start(
    transaction: &Transaction,
    facts: &Facts,
    request: &Request,
) -> Result<(String, Vec<String>)> {
    let briefs = &facts.settings().briefs;
    let mut selection = select(transaction, facts, request, CARRIED_AT_START)?;
    let (definition, context) = match (selection.carried.is_empty(), selection.listed.is_empty()) {
        (true, true) => (5_000, 2_000),
        (false, _) | (_, false) => (2_000, 1_000),
    };
    let (definition, context) =
        (briefs.definition_budget.min(definition), briefs.context_budget.min(context));
    let mut sections = sections(transaction, facts, request, definition, context)?;
    sections.instructions = clip(&sections.instructions, 2_000);
    sections.round_note = clip(&sections.round_note, 1_500);

    let mut left_out = Vec::new();
    for report in selection.listed.drain(..selection.listed.len().saturating_sub(recent::LISTED)) {
        left_out.extend(request.recipient.as_ref().map(|to| report.handoff_to(&to.execution_id).to_string()));
    }
    let list = list_of(transaction, facts, request, &selection)?;
    // The host counts an emoji as two.
    let units = |text: &str| text.encode_utf16().count();
    let taken = units(&sections.clone().without_task()) + units(&list) + "\n\n## Handoffs\n\n\n\n".len();
    let room = facts.host.max_context.saturating_sub(taken);
    let Selection { mut carried, mut offer, .. } = selection;
    left_out.extend(carried.drain(carried.len().min(room / (2 * reports::FRAME))..).map(|report| report.id));
    let mut budget = facts.settings().handoffs.budget.min(room - carried.len() * reports::FRAME);
    let mut texts = report_section(transaction, facts, request, &carried, budget)?;
    while budget > 0 && units(&texts) > room {
        budget /= 2;
        texts = report_section(transaction, facts, request, &carried, budget)?;
    }
    sections.handoffs = with_list(&texts, &list);

    offer.reports.retain(|offered| !left_out.iter().any(|id| **id == *offered.id));
    if let (Some(session), Some(recipient)) = (request.session, &request.recipient) {
        let receipt = Receipt { session, recipient, role: request.role, delivery: Delivery::AtStart };
        passing::record(transaction, facts, &offer, &receipt)?;
    }
    let handoffs = without_offered(carried.into_iter().map(|report| report.id).collect(), &offer);
    Ok((clip(&sections.without_task(), facts.host.max_context), handoffs))
}

fn select(
    transaction: &Transaction,
    facts: &Facts,
    request: &Request,
    max_carried: usize,
) -> Result<Selection> {
    if let Some(step) = request.step {
        return Ok(passing::for_step(&step.reports, &format!("{}\n{}", request.task, step.instructions)));
    }
    match request.session {
        Some(session) if request.with_handoffs => {
            let Request { task, role, recipient, .. } = request;
            let spawn = passing::Spawn { session, task, role, recipient: recipient.as_ref() };
            passing::for_spawn(transaction.tx, facts, &spawn, max_carried)
        }
        Some(_) | None => Ok(Selection::default()),
    }
}

/// An offered report waits for nobody else if its recipient fails, so it is not tracked with those that do.
fn without_offered(mut handoffs: Vec<String>, offer: &Offer) -> Vec<String> {
    handoffs.retain(|id| !offer.reports.iter().any(|offered| *offered.id == **id));
    handoffs
}

fn with_list(reports: &str, list: &str) -> String {
    format!("{reports}\n\n{list}").trim().to_owned()
}

fn list_of(
    transaction: &Transaction,
    facts: &Facts,
    request: &Request,
    selection: &Selection,
) -> Result<String> {
    if selection.listed.is_empty() {
        return Ok(String::new());
    }
    let files = ReportFiles::under(transaction, facts, request.folder)?;
    let entries: Vec<_> =
        selection.listed.iter().map(|report| (report.label(), files.place_of(report))).collect();
    Ok(reports::list(&entries))
}

fn report_section(
    transaction: &Transaction,
    facts: &Facts,
    request: &Request,
    reports: &[Report],
    budget: usize,
) -> Result<String> {
    if reports.iter().map(|report| length(&report.text)).sum::<usize>() <= budget {
        return Ok(reports::section(reports, budget, |_| None));
    }
    let files = ReportFiles::under(transaction, facts, request.folder)?;
    Ok(reports::section(reports, budget, |report| match &report.sender_session {
        Some(session_id) => files.keep_text(session_id, &report.text),
        None => files.keep_text(request.session?.id(), &report.text),
    }))
}

fn sections(
    transaction: &Transaction,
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
        sections.round_note = unsaid(step.round_note.clone().unwrap_or_default());
        sections.output_format = unsaid(message!("step_output", "schema": step.output_schema));
    }
    if request.with_context && context_budget > 0 {
        let task = format!("{}\n{}", request.task, sections.instructions);
        sections.project_context = project_context(transaction, facts, request, &task, context_budget)?;
    }
    Ok(sections)
}

fn project_context(
    transaction: &Transaction,
    facts: &Facts,
    request: &Request,
    task: &str,
    budget: usize,
) -> Result<String> {
    let tx = transaction.tx;
    let rules = if request.needs_rules { facts.rules()? } else { &[] };
    let mut issues = Vec::new();
    for number in staging::issue_numbers(task) {
        issues.extend(facts.issue_file(number)?);
    }
    let mut material = Material {
        rules,
        is_for_step: request.step.is_some() && request.session.is_none_or(Session::is_worker),
        technologies: &facts.stack()?.technologies,
        test_command: facts.stack()?.test_command.as_deref(),
        may_run_tests: request.may_run_tests,
        records: earlier_records(transaction, facts, request)?,
        issues,
        ..Material::default()
    };
    if let Some(session) = request.session {
        material.pending_tasks = tx.tasks(session.id(), TaskState::Pending)?;
        material.notes = shared_notes(tx, session)?;
    }
    Ok(staging::section(material, task, request.role, facts.catalog()?, budget))
}

/// A line for each of the latest reports of other conversations about a file that the task names.
fn earlier_records(transaction: &Transaction, facts: &Facts, request: &Request) -> Result<Vec<String>> {
    if !facts.settings().briefs.earlier_records || request.step.is_some() {
        return Ok(Vec::new());
    }
    // A step's own subagents belong to its run as much as the step does.
    if request.session.is_some_and(Session::is_worker) || Wishes::of(request.task).only_named {
        return Ok(Vec::new());
    }
    let own_session = request.session.map_or("", |session| session.id());
    let mut cited = Vec::new();
    for file in records::files_in(request.task, &facts.project) {
        let candidates =
            transaction.tx.records_about(&facts.project, records::file_name(&file), own_session)?;
        cited.extend(records::about(&file, candidates));
    }
    if cited.is_empty() {
        return Ok(Vec::new());
    }
    cited.sort_by_key(|record| std::cmp::Reverse(record.report.number));
    cited.dedup_by_key(|record| record.report.number);
    let files = ReportFiles::under(transaction, facts, request.folder)?;
    let line = |record: &records::Record| {
        let (day, label) = (record.report.time.strftime("%Y-%m-%d"), record.report.label());
        let tie = if record.changed { "changed" } else { "was asked about" };
        format!("{day}: {label} {tie} {}. Its report: {}", record.path, files.place_of(&record.report))
    };
    Ok(cited.iter().take(records::MAX_CITED).map(line).collect())
}
