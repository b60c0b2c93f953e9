//! Ids as SQL values.

use rusqlite::types::{FromSql, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::policy::ids::{AgentId, ExecutionId, HandoffId, ReportId, RunId, SessionId, StepId, ToolUseId};

macro_rules! stored_as_text {
    ($($name:ident)*) => {$(
        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                Ok(ToSqlOutput::from(&**self))
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_str().map(Self::new)
            }
        }
    )*};
}

stored_as_text! { SessionId AgentId ToolUseId ExecutionId HandoffId RunId StepId ReportId }
