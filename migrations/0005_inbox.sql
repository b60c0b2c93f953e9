-- The run's revision when a person dismissed it from the inbox. Any later change brings it back.
ALTER TABLE runs ADD COLUMN dismissed_revision INTEGER;
