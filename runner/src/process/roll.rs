//! The list of a worker's children in its run's folder, by which a later worker ends them.
//!
//! That is needed while the watchdog is still at it, and when it was killed too. The file is named after
//! the worker's mark and locked while the worker lives. Each line is a process group, and the two
//! seconds between which it began.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use nix::unistd::Pid;

use super::sweep::{inspect, sweep};

const EXTENSION: &str = "children";
/// The system tells a process's start in whole seconds since a boot time that is rounded too.
const START_TOLERANCE_SECONDS: u64 = 2;

pub struct Roll {
    path: PathBuf,
    file: File,
}

impl Roll {
    pub fn create(run_dir: &Path, mark: &str) -> io::Result<Self> {
        let path = run_dir.join(mark).with_extension(EXTENSION);
        // It gets its name only once it is locked, or it could be taken for a dead worker's.
        let draft = tempfile::NamedTempFile::new_in(run_dir)?;
        draft.as_file().lock()?;
        Ok(Self { file: draft.persist(&path)?, path })
    }

    pub fn add(&self, group: Pid, before_start: Timestamp) {
        let line = format!("{group} {} {}\n", before_start.as_second(), Timestamp::now().as_second());
        // With a full disk, the mark still finds most of them.
        _ = (&self.file).write_all(line.as_bytes());
    }

    /// The groups that have not ended.
    pub fn groups(&self) -> Vec<Pid> {
        living_groups(&self.path)
    }
}

impl Drop for Roll {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// Ends what the run's dead workers left running.
pub fn end_orphans(run_dir: &Path) {
    for entry in fs::read_dir(run_dir).into_iter().flatten().flatten() {
        let path = entry.path();
        if path.extension().is_none_or(|extension| extension != EXTENSION) {
            continue;
        }
        if let Some(mark) = path.file_stem().and_then(|stem| stem.to_str())
            && File::open(&path).is_ok_and(|file| file.try_lock_shared().is_ok())
        {
            sweep(mark, &living_groups(&path));
            _ = fs::remove_file(&path);
        }
    }
}

/// An id may have gone to a stranger since, so a group counts only if its leader began at the noted time.
fn living_groups(path: &Path) -> Vec<Pid> {
    let mut groups = Vec::new();
    for line in fs::read_to_string(path).unwrap_or_default().lines() {
        let Some((group, times)) = parse_line(line) else { continue };
        if inspect(group, |leader| leader.start_time()).is_some_and(|began| times.contains(&began)) {
            groups.push(group);
        }
    }
    groups
}

/// A group, and the seconds that the system may give as its start.
fn parse_line(line: &str) -> Option<(Pid, RangeInclusive<u64>)> {
    let mut fields = line.split(' ');
    let group = Pid::from_raw(fields.next()?.parse().ok()?);
    let earliest = fields.next()?.parse::<u64>().ok()?.saturating_sub(START_TOLERANCE_SECONDS);
    let latest = fields.next()?.parse::<u64>().ok()?.saturating_add(START_TOLERANCE_SECONDS);
    Some((group, earliest..=latest))
}
