//! Earlier answers with their ETags. Asking whether one has changed costs nothing of the rate limit.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::run_files::{Durability, write_json};

/// A folder, so that it serves the next worker too.
pub struct Cache(pub PathBuf);

#[derive(Serialize, Deserialize)]
pub(super) struct Page {
    pub etag: Option<String>,
    pub body: String,
    pub next: Option<String>,
}

impl Cache {
    pub(super) fn load(&self, path: &str) -> Option<Page> {
        serde_json::from_slice(&fs::read(self.file(path)).ok()?).ok()
    }

    /// A page that is not kept is only fetched again, so neither a secret in it nor a full disk is an error.
    pub(super) fn keep(&self, path: &str, page: &Page) {
        if page.etag.is_some() && orchd_daemon::redact(&page.body) == page.body {
            _ = write_json(&self.file(path), page, Durability::Unsynced);
        }
    }

    fn file(&self, path: &str) -> PathBuf {
        self.0.join(format!("{:016x}.json", twox_hash::XxHash3_64::oneshot(path.as_bytes())))
    }
}
