use jiff::Timestamp;
use orchd_proto::rpc::Page;
use rusqlite::{Params, params};

use super::{Among, Tx, limit_and_offset, stored};
use crate::error::Result;
use crate::policy::execution::Execution;

impl Tx<'_> {
    fn executions_where(&self, condition: &str, params: impl Params) -> Result<Vec<Execution>> {
        let mut executions: Vec<Execution> =
            self.records(&format!("SELECT state FROM executions WHERE {condition}"), params)?;
        for execution in &mut executions {
            if let Some(parent) = execution.call.as_ref().and_then(|call| call.parent.as_ref()) {
                execution.parent_execution = self.first_value(
                    "SELECT id FROM executions WHERE agent_id = ? ORDER BY lineage = ? DESC LIMIT 1",
                    [parent, &execution.lineage],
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
                stored(execution)?,
            ],
        )?;
        Ok(())
    }

    pub fn delete_execution(&self, id: &str) -> Result<()> {
        self.change("DELETE FROM executions WHERE id = ?", [id]).map(drop)
    }
}
