//! Drops old data, by age and by size.

use std::path::Path;
use std::time::Instant;
use std::{fs, io, thread};

use anyhow::Context;
use jiff::Timestamp;

use super::executor::Engine;
use crate::error::Result;
use crate::store::Tx;

const HOUR_US: i64 = 3_600_000_000;

impl Engine {
    /// Applies the user's retention settings, in transactions so small that hooks pass between them.
    pub fn prune(&self) -> Result<()> {
        let retention = self.projects.user_settings().retention.clone();
        let now_us = Timestamp::now().as_microsecond();
        let expired_us = now_us.saturating_sub(i64::from(retention.days).saturating_mul(24 * HOUR_US));
        let is_too_large = |tx: &Tx| -> Result<bool> {
            Ok(retention.max_megabytes > 0
                && tx.used_bytes()? > retention.max_megabytes.saturating_mul(1 << 20))
        };
        loop {
            let (victims, for_size) = self.database.read(|tx| {
                let expired = if retention.days > 0 { tx.idle_work(expired_us)? } else { Vec::new() };
                if !expired.is_empty() || !is_too_large(tx)? {
                    return Ok((expired, false));
                }
                let work = tx.idle_work(now_us - HOUR_US)?;
                Ok((if work.is_empty() { tx.idle_decisions(now_us - HOUR_US)? } else { work }, true))
            })?;
            if victims.is_empty() || self.user_settings_are_in_doubt() {
                return self.in_batches(|tx| tx.release_some_pages());
            }
            for victim in victims {
                if for_size && !self.database.read(is_too_large)? {
                    break;
                }
                self.in_batches(|tx| tx.drop_some(&victim))?;
                if let Some(run_id) = victim.run_id()
                    && self.database.read(|tx| tx.is_run_gone(run_id))?
                {
                    self.remove_run_folder(run_id)?;
                }
            }
        }
    }

    /// Removes a headless run's logs and inputs. Its worktree is elsewhere and stays, since it may hold work.
    pub(super) fn remove_run_folder(&self, run_id: &str) -> Result<()> {
        let folder = self.database.home().runs().join(run_id);
        if folder.file_name() == Some(run_id.as_ref()) && folder.exists() {
            remove_all_but_left_out(&folder)
                .with_context(|| format!("cannot remove {}", folder.display()))?;
        }
        Ok(())
    }

    /// A mistake in a file that asks to keep more must not bring the defaults down on the data.
    fn user_settings_are_in_doubt(&self) -> bool {
        let home = self.database.home();
        self.projects.open(home.dir()).config().problems.iter().any(|problem| problem.path == home.config())
    }

    /// Repeats `batch` while it has more to do, and leaves the writer free for most of the time.
    fn in_batches(&self, batch: impl Fn(&Tx) -> Result<bool>) -> Result<()> {
        loop {
            let began = Instant::now();
            let more = self.database.write(&batch)?;
            thread::sleep(2 * began.elapsed());
            if !more {
                return Ok(());
            }
        }
    }
}

/// `left-out/` has files from removed worktrees, and may hold their only copy.
fn remove_all_but_left_out(folder: &Path) -> io::Result<()> {
    let spared = folder.join("left-out");
    if !spared.exists() {
        return fs::remove_dir_all(folder);
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if path == spared {
            continue;
        }
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(path)?;
        } else {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
