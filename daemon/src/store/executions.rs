use jiff::Timestamp;
use orchd_proto::rpc::Page;
use rusqlite::{Params, params};

use serde_json::{Value, json};

use super::{Among, Database, Tx, limit_and_offset, readable, stored};
use crate::error::Result;
use crate::policy::execution::Execution;
use crate::policy::ids::ReportId;
use crate::policy::redact::redact;

/// The places in an execution's JSON that hold a report: its text in a row of release 0.1.0, and
/// `{"report_id": ID}` since.
fn reports_in(execution: &mut Value) -> Vec<&mut Value> {
    let mut places = Vec::new();
    let work = execution.get_mut("work").and_then(Value::as_object_mut);
    for (field, value) in work.into_iter().flatten() {
        match field.as_str() {
            "ending" => places.extend(value.pointer_mut("/1/report")),
            "sent" => places.extend(value.as_array_mut().into_iter().flatten()),
            "earlier_report" => places.push(value),
            _ => {}
        }
    }
    places
}

impl Tx<'_> {
    /// The row's JSON, once the execution's reports are in the table that its handoffs and its run share.
    fn execution_json(&self, execution: &Execution) -> Result<String> {
        // Most writes are of an agent that is still at work and has reported nothing.
        if !execution.work.as_ref().is_some_and(|work| work.has_reported()) {
            self.release_reports(&execution.id, &[])?;
            return stored(execution);
        }
        let mut state = serde_json::to_value(execution)?;
        let mut kept = Vec::new();
        for place in reports_in(&mut state) {
            let Some(text) = place.as_str() else { continue };
            let id = self.keep_report(&execution.id, &redact(text))?;
            *place = json!({"report_id": id});
            kept.push(id);
        }
        self.release_reports(&execution.id, &kept)?;
        stored(&state)
    }

    fn execution_from(&self, mut state: Value) -> Result<Execution> {
        for place in reports_in(&mut state) {
            if let Some(id) = place["report_id"].as_str() {
                *place = self.report(&ReportId::new(id))?.into();
            }
        }
        Ok(serde_json::from_value(state)?)
    }

    fn executions_where(&self, condition: &str, params: impl Params) -> Result<Vec<Execution>> {
        let states: Vec<Value> =
            self.records(&format!("SELECT state FROM executions WHERE {condition}"), params)?;
        let mut executions = Vec::new();
        for state in states {
            match self.execution_from(state) {
                // Trouble with the disk is no fault of one row.
                Err(error) if Database::is_outage(&error) => return Err(error),
                read => executions.extend(readable(read)),
            }
        }
        for execution in &mut executions {
            if let Some(parent) = execution.call.as_ref().and_then(|call| call.parent.as_ref()) {
                execution.parent_execution = self.first_value(
                    "SELECT id FROM executions WHERE agent_id = ? ORDER BY lineage = ? DESC LIMIT 1",
                    params![parent, execution.lineage],
                )?;
            }
        }
        Ok(executions)
    }

    pub fn execution(&self, id: &str) -> Result<Option<Execution>> {
        Ok(self.executions_where("id = ?", [id])?.pop())
    }

    /// By its own id, or that of its agent, call, decision or handoff.
    pub fn execution_known_as(&self, id: &str) -> Result<Option<Execution>> {
        let found = self.executions_where(
            "id = ?1 OR agent_id = ?1 OR tool_use_id = ?1
             OR id = (SELECT execution_id FROM decisions WHERE id = ?1)
             OR id = (SELECT from_execution FROM handoffs WHERE id = ?1)",
            [id],
        )?;
        Ok(found.into_iter().max_by_key(Execution::started_at))
    }

    pub fn execution_of_call(&self, lineage: &str, tool_use_id: &str) -> Result<Option<Execution>> {
        Ok(self.executions_where("tool_use_id = ? AND lineage = ?", [tool_use_id, lineage])?.pop())
    }

    pub fn executions_of_agent(&self, agent_id: &str) -> Result<Vec<Execution>> {
        self.executions_where("agent_id = ?", [agent_id])
    }

    /// The latest agent of a session that was given this name.
    pub fn execution_named(&self, session_id: &str, name: &str) -> Result<Option<Execution>> {
        let condition = "session_id = ? AND state ->> '$.call.name' = ? ORDER BY started_us DESC LIMIT 1";
        Ok(self.executions_where(condition, [session_id, name])?.pop())
    }

    pub fn unsettled_executions(&self, lineage: &str) -> Result<Vec<Execution>> {
        let mut unsettled = self.executions_where("lineage = ? AND unsettled", [lineage])?;
        unsettled.sort_by_key(Execution::started_at);
        Ok(unsettled)
    }

    /// Oldest first, with those that a `/clear` moved on.
    pub fn executions_of_session(&self, session_id: &str) -> Result<Vec<Execution>> {
        let mut all = self.executions_where("session_id = ?", [session_id])?;
        all.extend(
            self.executions_where("first_session_id = ? AND first_session_id <> session_id", [session_id])?,
        );
        all.sort_by_key(Execution::started_at);
        Ok(all)
    }

    pub fn executions(&self, among: &Among, page: Page) -> Result<Vec<Execution>> {
        let ((condition, key), (limit, offset)) = (among.condition(), limit_and_offset(page));
        // Without a filter no index gives the order, and rows are added in nearly that order.
        let order = if key.is_some() { "started_us" } else { "rowid" };
        self.executions_where(
            &format!("{condition} AND NOT hidden ORDER BY {order} DESC LIMIT ?2 OFFSET ?3"),
            params![key, limit, offset],
        )
    }

    pub fn count_executions(&self, among: &Among) -> Result<u64> {
        let (condition, key) = among.condition();
        self.count(&format!("SELECT count(*) FROM executions WHERE {condition} AND NOT hidden"), [key])
    }

    /// Those of a session whose row holds any of these ids, oldest first.
    pub fn executions_mentioning(&self, session_id: &str, ids: &[&str]) -> Result<Vec<Execution>> {
        self.executions_where(
            "session_id = ? AND EXISTS (SELECT 1 FROM json_each(?) WHERE instr(state, value)) ORDER BY started_us",
            params![session_id, serde_json::to_string(ids)?],
        )
    }

    /// Those that later events are expected to change, with the hidden ones.
    pub fn unsettled_executions_among(&self, among: &Among) -> Result<Vec<Execution>> {
        let (condition, key) = among.condition();
        let sql = format!(
            "rowid IN (SELECT rowid FROM executions INDEXED BY executions_unsettled WHERE unsettled AND {condition})"
        );
        self.executions_where(&sql, [key])
    }

    /// The last few of a session that have ended, newest first.
    pub fn recently_ended_executions(&self, session_id: &str, count: u32) -> Result<Vec<Execution>> {
        self.executions_where(
            "session_id = ? AND NOT hidden AND NOT unsettled ORDER BY started_us DESC LIMIT ?",
            params![session_id, count],
        )
    }

    pub fn subagent_tokens(&self, session_id: &str, since: Timestamp) -> Result<u64> {
        let sum: Option<f64> = self.first_value(
            "SELECT total(state ->> '$.work.tokens') FROM executions WHERE session_id = ? AND started_us >= ?",
            params![session_id, since.as_microsecond()],
        )?;
        Ok(sum.unwrap_or(0.0) as u64)
    }

    /// Whether the conversation has an agent under way whose call is not known.
    pub fn has_agents_without_call(&self, lineage: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM executions WHERE lineage = ? AND unsettled AND tool_use_id IS NULL LIMIT 1";
        Ok(self.first_value::<i64>(sql, [lineage])?.is_some())
    }

    /// Only writes the row. The engine's `save_execution` also has the execution settled.
    pub fn write_execution(&self, execution: &Execution) -> Result<()> {
        self.change(
            "INSERT INTO executions
                 (id, session_id, first_session_id, lineage, project, tool_use_id, agent_id, unsettled, hidden, started_us, state)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             ON CONFLICT DO UPDATE SET session_id = excluded.session_id, lineage = excluded.lineage,
                 agent_id = excluded.agent_id, unsettled = excluded.unsettled, hidden = excluded.hidden, state = excluded.state",
            params![
                execution.id,
                execution.session_id,
                execution.first_session_id,
                execution.lineage,
                execution.project.to_string_lossy(),
                execution.call.as_ref().map(|call| &call.tool_use_id),
                execution.agent_id(),
                execution.is_unsettled(),
                execution.is_hidden(),
                execution.started_at().as_microsecond(),
                self.execution_json(execution)?,
            ],
        )?;
        Ok(())
    }

    pub fn delete_execution(&self, id: &str) -> Result<()> {
        self.change("DELETE FROM executions WHERE id = ?", [id]).map(drop)
    }
}
