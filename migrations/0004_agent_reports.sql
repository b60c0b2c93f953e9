-- Each agent's present report, in the order in which they came in.
-- `audience` is the agent's parent: a session's id for its main agent, else `LINEAGE/AGENT`.
-- `batch` is set once a spawn has run with it, and is equal for the reports that went together.
CREATE TABLE agent_reports (
    number       INTEGER PRIMARY KEY AUTOINCREMENT,
    execution_id TEXT NOT NULL UNIQUE REFERENCES executions ON DELETE CASCADE,
    session_id   TEXT NOT NULL,
    audience     TEXT NOT NULL,
    report_id    TEXT NOT NULL,
    role         TEXT NOT NULL,
    task         TEXT NOT NULL,
    succeeded    INTEGER NOT NULL,
    time_us      INTEGER NOT NULL,
    batch        INTEGER
) STRICT;
CREATE INDEX agent_reports_by_audience ON agent_reports (audience, number);
CREATE TRIGGER reports_follow_agent_report AFTER DELETE ON agent_reports BEGIN
    DELETE FROM report_owners WHERE owner = old.execution_id || '/report';
END;

-- The files that a report's agent changed, or that its task named. `name` is the path's last part.
CREATE TABLE report_files (
    number  INTEGER NOT NULL REFERENCES agent_reports ON DELETE CASCADE,
    path    TEXT NOT NULL,
    project TEXT NOT NULL,
    name    TEXT NOT NULL,
    changed INTEGER NOT NULL,
    PRIMARY KEY (number, path)
) STRICT, WITHOUT ROWID;
CREATE INDEX report_files_by_name ON report_files (project, name, number);

-- A parent has a row once its host has announced the end of a batch of calls.
-- `first_report` is the oldest report that the spawns of its present batch get.
CREATE TABLE spawn_batches (
    audience     TEXT PRIMARY KEY,
    session_id   TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    first_report INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX spawn_batches_by_session ON spawn_batches (session_id);
