use orchd_proto::event::{TaskChange, TaskState};
use rusqlite::params;

use super::Tx;
use crate::error::Result;
use crate::policy::redact::redact;

impl Tx<'_> {
    /// What the change leaves out stays as it is, so a late creation does not reopen a task.
    pub fn change_task(&self, session_id: &str, change: &TaskChange) -> Result<()> {
        if change.state == Some(TaskState::Deleted) {
            return self
                .change("DELETE FROM tasks WHERE session_id = ? AND id = ?", [session_id, &change.id])
                .map(drop);
        }
        let completed = change.state.map(|state| state == TaskState::Completed);
        self.change(
            "INSERT INTO tasks (session_id, id, subject, completed) VALUES (?1, ?2, coalesce(?3, ''), coalesce(?4, 0))
             ON CONFLICT DO UPDATE SET subject = coalesce(?3, subject), completed = coalesce(?4, completed)",
            params![session_id, change.id, change.subject.as_deref().map(redact), completed],
        )?;
        Ok(())
    }

    pub fn replace_tasks(&self, session_id: &str, tasks: &[TaskChange]) -> Result<()> {
        self.change("DELETE FROM tasks WHERE session_id = ?", [session_id])?;
        tasks.iter().try_for_each(|task| self.change_task(session_id, task))
    }

    /// Subjects, oldest first.
    pub fn tasks(&self, session_id: &str, state: TaskState) -> Result<Vec<String>> {
        self.rows(
            "SELECT subject FROM tasks WHERE session_id = ? AND completed = ? AND subject <> '' ORDER BY rowid",
            params![session_id, state == TaskState::Completed],
            |row| Ok(row.get(0)?),
        )
    }
}
