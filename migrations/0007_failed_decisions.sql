-- A listing of sessions shows their failures, and must not read every decision to find them.
CREATE INDEX failed_decisions ON decisions (session_id, time_us)
WHERE iif(json_valid(record), json_extract(record, '$.status'), NULL) IN ('failed', 'blocked', 'interrupted', 'no_result');
