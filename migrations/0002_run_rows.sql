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

-- What a run was started with. `runs.state` keeps only its progress, which is small and changes often.
CREATE TABLE run_setups (
    run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    record TEXT NOT NULL
) STRICT;

-- Which of a step's attempts were undone or forgiven, and its rounds. Most steps have no row.
CREATE TABLE run_steps (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    step   TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run_id, step)
) STRICT, WITHOUT ROWID;

-- `record` names its report and its output by their ids in `reports`.
CREATE TABLE attempts (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    step   TEXT NOT NULL,
    number INTEGER NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run_id, step, number)
) STRICT, WITHOUT ROWID;

-- Every conversation that has driven a run, so that forgetting one finds all its runs.
CREATE TABLE run_sessions (
    session_id TEXT NOT NULL,
    run_id     TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    PRIMARY KEY (session_id, run_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX run_sessions_by_run ON run_sessions (run_id);

-- Counts a run's saves, so that a copy in memory can be told from a stale one.
ALTER TABLE runs ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
-- What it needed from a person when it was last saved.
ALTER TABLE runs ADD COLUMN need TEXT;
-- Whether a worker drives it. Such runs are looked at to see if the worker still lives.
ALTER TABLE runs ADD COLUMN has_worker INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN version TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_with_worker ON runs (id) WHERE has_worker;
CREATE INDEX runs_by_version ON runs (project, version);

-- A model made it for one run.
ALTER TABLE pipelines ADD COLUMN ad_hoc INTEGER NOT NULL DEFAULT 0;
UPDATE pipelines SET ad_hoc = 1
WHERE source = 'registered' AND record ->> '$.definition.description' = 'Made by a model in a conversation.';
-- Only a pipeline that a program defined over RPC outlives its last run.
CREATE TRIGGER pipelines_follow_run AFTER DELETE ON runs
WHEN NOT EXISTS (SELECT 1 FROM runs WHERE project = old.project AND version = old.version) BEGIN
    DELETE FROM pipelines
    WHERE project = old.project AND version = old.version AND (ad_hoc OR source <> 'registered');
END;

-- Schema 1 kept all of a run in `runs.state`. It redacted values that steps still needed, and those are
-- marked, so that they are never run.
CREATE TEMP TABLE old_attempts AS
SELECT runs.id AS run_id, step.key AS step, attempt.value ->> 'number' AS number, attempt.value AS record,
       runs.id || '/' || step.key || '/' || (attempt.value ->> 'number') AS name,
       runs.session_id IS NOT NULL AND attempt.value ->> 'execution_id' IS NOT NULL AS cost_unknown,
       nullif(attempt.value ->> 'report', '') AS report,
       nullif(attempt.value -> 'output', 'null') AS output
FROM runs, json_each(runs.state, '$.history') AS step, json_each(step.value, '$.attempts') AS attempt;

INSERT INTO reports SELECT name || '/report', report FROM old_attempts WHERE report IS NOT NULL;
INSERT INTO reports SELECT name || '/output', output FROM old_attempts WHERE output IS NOT NULL;
INSERT INTO report_owners SELECT run_id, name || '/report' FROM old_attempts WHERE report IS NOT NULL;
INSERT INTO report_owners SELECT run_id, name || '/output' FROM old_attempts WHERE output IS NOT NULL;
INSERT INTO attempts
SELECT run_id, step, number,
       json_set(record,
                '$.report', iif(report IS NULL, NULL, name || '/report'),
                '$.output', iif(output IS NULL, NULL, name || '/output'),
                '$.secret', iif(instr(concat(report, output), '[redacted]'), 'redacted', NULL),
                '$.cost_unknown', json(iif(cost_unknown, 'true', 'false')))
FROM old_attempts;
DROP TABLE old_attempts;

INSERT INTO run_steps
SELECT runs.id, step.key, json_remove(step.value, '$.attempts') FROM runs, json_each(runs.state, '$.history') AS step;

INSERT INTO run_setups
SELECT id, json_object('version', state -> 'version', 'definition', state -> 'definition', 'task', state -> 'task',
                       'cwd', state -> 'cwd', 'vars', state -> 'vars', 'started_at', state -> 'started_at',
                       'redacted', json((
                           SELECT json_group_array(json(part)) FROM (
                               SELECT json_object('var', key) AS part FROM json_each(state, '$.vars')
                               WHERE instr(value, '[redacted]')
                               UNION ALL
                               SELECT json_quote(key) FROM json_each(state)
                               WHERE key IN ('task', 'definition') AND instr(value, '[redacted]')
                                   AND status IN ('completed', 'cancelled')))))
FROM runs;

INSERT INTO run_sessions SELECT session_id, id FROM runs WHERE session_id IS NOT NULL;
INSERT OR IGNORE INTO run_sessions
SELECT executions.session_id, runs.id FROM executions JOIN runs ON runs.id = executions.state ->> '$.call.step.run_id';

UPDATE runs SET
    version = state ->> 'version',
    has_worker = state ->> '$.driver.worker' IS NOT NULL AND status NOT IN ('completed', 'cancelled'),
    state = json_remove(state, '$.id', '$.project', '$.version', '$.definition', '$.task', '$.cwd', '$.vars',
                        '$.started_at', '$.history');
