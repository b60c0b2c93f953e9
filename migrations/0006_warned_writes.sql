-- Whether the main agent was warned of this write. That is not known of earlier rows.
ALTER TABLE direct_writes ADD COLUMN warned INTEGER;
