//! The database's file: opening it, migrating it, and setting it aside.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use include_dir::{Dir, include_dir};
use orchd_proto::home::Home;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use rusqlite_migration::{M, Migrations};

use super::Database;
use crate::error::Result;

/// How long to wait for a lock that another program, such as `sqlite3`, holds.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(2);
const CACHED_STATEMENTS: usize = 256;

static MIGRATIONS: Dir = include_dir!("$CARGO_MANIFEST_DIR/migrations");

pub fn open_writer(path: &Path) -> Result<Connection> {
    let mut files: Vec<_> = MIGRATIONS.files().collect();
    files.sort_by_key(|file| file.path());
    let steps: Vec<_> = files.iter().filter_map(|file| file.contents_utf8()).collect();
    Ok(open_migrated(path, &steps).with_context(|| format!("cannot open {}", path.display()))?)
}

pub fn open_reader(path: &Path) -> Result<Connection> {
    let reader = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    reader.pragma_update(None, "cache_size", -1024)?;
    Ok(reader)
}

pub fn open_checkpointer(path: &Path) -> rusqlite::Result<Connection> {
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    Ok(connection)
}

fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags)?;
    // Closing must not write to a file that turned out to be newer or corrupt.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // Without this, SQLite plans some cached statements again whenever a parameter changes.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // On macOS a plain sync leaves data in the drive's cache, where a power cut could tear a checkpoint.
    connection.pragma_update(None, "checkpoint_fullfsync", true)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    Ok(connection)
}

fn open_migrated(path: &Path, steps: &[&str]) -> anyhow::Result<Connection> {
    let mut writer = connect(path, OpenFlags::default())?;
    let found = writer.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    ensure!(
        found <= steps.len(),
        "a newer orchd wrote it (schema {found}, and this release knows {}); upgrade orchd",
        steps.len()
    );
    ensure!(!writer.is_readonly("main")?, "it is read-only");
    if found == 0 {
        writer.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    }
    writer.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL;
         PRAGMA wal_autocheckpoint = 8000;
         PRAGMA journal_size_limit = 25165824;
         PRAGMA secure_delete = ON;
         PRAGMA temp_store = MEMORY;",
    )?;
    // A restored backup has no log until it is next read, and the daemon takes a missing log for a deleted one.
    writer.pragma_query(None, "user_version", |_| Ok(()))?;
    if found < steps.len() {
        if found > 0 {
            back_up(&writer, &path.with_extension(format!("schema-{found}.db")))?;
        }
        // Rebuilding a table must not cascade. Each step checks the keys instead.
        writer.pragma_update(None, "foreign_keys", false)?;
        let migrations = Migrations::new(steps.iter().map(|sql| M::up(sql).foreign_key_check()).collect());
        migrations.to_latest(&mut writer).map_err(|error| match error {
            rusqlite_migration::Error::RusqliteError { err, .. } => anyhow::Error::from(err),
            other => other.into(),
        })?;
    }
    writer.pragma_update(None, "foreign_keys", true)?;
    Ok(writer)
}

fn back_up(writer: &Connection, copy: &Path) -> anyhow::Result<()> {
    let draft = copy.with_extension("part");
    _ = fs::remove_file(&draft);
    let copied = copy_to(writer, &draft).inspect_err(|_| _ = fs::remove_file(&draft));
    copied.with_context(|| format!("cannot back it up to {} before migrating", copy.display()))?;
    Ok(fs::rename(draft, copy)?)
}

/// Writes a consistent copy, without free pages, to a file that is new or empty.
pub fn copy_to(connection: &Connection, path: &Path) -> anyhow::Result<()> {
    connection.execute("VACUUM INTO ?", [path.to_str().context("the path is not UTF-8")?])?;
    Ok(fs::File::open(path)?.sync_all()?)
}

/// Moves the database and its log to a new folder, and leaves word for the user.
pub fn set_aside(home: &Home) -> Result<()> {
    let folder = home.dir().join(jiff::Timestamp::now().strftime("corrupt-%Y%m%dT%H%M%S%.6fZ").to_string());
    let moved = fs::create_dir(&folder).and_then(|()| {
        // The database goes last, so that a new one never meets the old one's log.
        let names = ["orchd.db-shm", "orchd.db-wal", "orchd.db"].into_iter();
        let mut present = names.filter(|name| home.dir().join(name).exists());
        present.try_for_each(|name| fs::rename(home.dir().join(name), folder.join(name)))
    });
    moved.with_context(|| format!("cannot move the corrupt database to {}", folder.display()))?;
    let notice =
        format!("orchd's database was corrupt. It is kept in {}, and a new one is in use.", folder.display());
    tracing::error!("{notice}");
    _ = fs::write(Database::notice_path(home), notice);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "CREATE TABLE t (a); INSERT INTO t VALUES (1);";

    /// The schema's version, and the sum of the table.
    fn contents(path: &Path) -> (u32, u32) {
        let query = "SELECT user_version, (SELECT sum(a) FROM t) FROM pragma_user_version";
        Connection::open(path).unwrap().query_row(query, [], |row| row.try_into()).unwrap()
    }

    #[test]
    fn whoever_checkpoints_flushes_the_drive() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("orchd.db");
        for connection in [open_migrated(&path, &[FIRST]).unwrap(), open_checkpointer(&path).unwrap()] {
            let setting = connection.pragma_query_value(None, "checkpoint_fullfsync", |row| row.get(0));
            assert_eq!(setting, Ok(true));
        }
    }

    #[test]
    fn a_migration_backs_up_first() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("orchd.db");
        open_migrated(&path, &[FIRST]).unwrap();
        open_migrated(&path, &[FIRST, "UPDATE t SET a = 2"]).unwrap();
        assert_eq!(contents(&path), (2, 2));
        assert_eq!(contents(&folder.path().join("orchd.schema-1.db")), (1, 1));
    }

    #[test]
    fn a_failed_migration_undoes_the_steps_before_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("orchd.db");
        open_migrated(&path, &[FIRST]).unwrap();
        let error = open_migrated(&path, &[FIRST, "UPDATE t SET a = 2", "DROP TABLE missing"]).unwrap_err();
        assert!(error.to_string().contains("missing"), "{error}");
        assert_eq!(contents(&path), (1, 1));
    }

    #[test]
    fn nothing_migrates_without_its_backup() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("orchd.db");
        open_migrated(&path, &[FIRST]).unwrap();
        fs::create_dir(folder.path().join("orchd.schema-1.part")).unwrap();
        let error = open_migrated(&path, &[FIRST, "UPDATE t SET a = 2"]).unwrap_err();
        assert!(error.to_string().contains("cannot back it up"), "{error}");
        assert_eq!(contents(&path), (1, 1));
    }
}
