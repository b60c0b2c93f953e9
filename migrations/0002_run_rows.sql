-- Reports, outputs and the inputs of lists and nested pipelines. A new row's id is a digest of its text,
-- so an execution, its handoffs and its attempt share one row.
CREATE TABLE reports (
    id   TEXT PRIMARY KEY,
    text TEXT NOT NULL
) STRICT;

-- `owner` is the id of an execution, a handoff or a run. A report goes with its last owner.
CREATE TABLE report_owners (
    owner     TEXT NOT NULL,
    report_id TEXT NOT NULL,
    PRIMARY KEY (owner, report_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX report_owners_by_report ON report_owners (report_id);
CREATE TRIGGER reports_follow_owners AFTER DELETE ON report_owners
WHEN NOT EXISTS (SELECT 1 FROM report_owners WHERE report_id = old.report_id) BEGIN
    DELETE FROM reports WHERE id = old.report_id;
END;
CREATE TRIGGER reports_follow_execution AFTER DELETE ON executions BEGIN
    DELETE FROM report_owners WHERE owner = old.id;
END;
CREATE TRIGGER reports_follow_handoff AFTER DELETE ON handoffs BEGIN
    DELETE FROM report_owners WHERE owner = old.id;
END;
CREATE TRIGGER reports_follow_run AFTER DELETE ON runs BEGIN
    DELETE FROM report_owners WHERE owner = old.id;
END;
