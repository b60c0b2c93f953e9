-- The sums of `counted_calls` for each session and hour, so that a status line reads a few rows however
-- many spawns there were. `hour` counts from the Unix epoch.
CREATE TABLE call_totals (
    session_id TEXT NOT NULL,
    project    TEXT NOT NULL,
    hour       INTEGER NOT NULL,
    calls      INTEGER NOT NULL,
    compliant  INTEGER NOT NULL,
    repaired   INTEGER NOT NULL,
    named      INTEGER NOT NULL,
    generalist INTEGER NOT NULL,
    PRIMARY KEY (session_id, project, hour)
) STRICT, WITHOUT ROWID;
CREATE INDEX call_totals_by_project ON call_totals (project, hour);

INSERT INTO call_totals
SELECT session_id, project, time_us / 3600000000,
       count(*), sum(compliant), sum(repaired), sum(named), sum(repaired AND agent = 'generalist')
FROM counted_calls GROUP BY 1, 2, 3;

CREATE TRIGGER call_totals_add AFTER INSERT ON counted_calls BEGIN
    INSERT INTO call_totals
    VALUES (new.session_id, new.project, new.time_us / 3600000000,
            1, new.compliant, new.repaired, new.named, new.repaired AND new.agent = 'generalist')
    ON CONFLICT DO UPDATE SET calls = calls + 1, compliant = compliant + excluded.compliant,
        repaired = repaired + excluded.repaired, named = named + excluded.named,
        generalist = generalist + excluded.generalist;
END;

CREATE TRIGGER call_totals_subtract AFTER DELETE ON counted_calls BEGIN
    UPDATE call_totals SET calls = calls - 1, compliant = compliant - old.compliant,
        repaired = repaired - old.repaired, named = named - old.named,
        generalist = generalist - (old.repaired AND old.agent = 'generalist')
    WHERE session_id = old.session_id AND project = old.project AND hour = old.time_us / 3600000000;
    DELETE FROM call_totals
    WHERE session_id = old.session_id AND project = old.project AND hour = old.time_us / 3600000000 AND calls = 0;
END;
