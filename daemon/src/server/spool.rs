//! Which project each spooled event belongs to, so that a project waits only for its own.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use orchd_proto::envelope::Envelope;
use orchd_proto::home::Home;
use parking_lot::Mutex;
use serde::Deserialize;

use super::MAX_REQUEST_BYTES;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::host::Payload;
use crate::project::locate;

/// Enough of a file for all that a hook writes before the payload.
const HEAD_BYTES: u64 = 8 << 10;

/// One project's place in the spool. It is locked while one of the project's events is replayed.
pub type Lane = Arc<Mutex<()>>;

pub struct Spool {
    home: Home,
    lanes: Mutex<Lanes>,
}

#[derive(Default)]
struct Lanes {
    /// `None` stands for the files that cannot be read.
    of_project: HashMap<Option<PathBuf>, Lane>,
    of_file: HashMap<PathBuf, Lane>,
}

impl Spool {
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), lanes: Mutex::default() }
    }

    /// The files that wait, oldest first, each with its project's lane.
    pub fn waiting(&self, engine: &Engine) -> Vec<(PathBuf, Lane)> {
        let files = self.home.spooled();
        if files.is_empty() {
            self.lanes.lock().of_file.clear();
        }
        let mut lane_of_folder = HashMap::new();
        let mut waiting = Vec::new();
        for file in files {
            let known = self.lanes.lock().of_file.get(&file).cloned();
            let lane = known.unwrap_or_else(|| {
                let entry = lane_of_folder.entry(start_folder_in(&file, engine));
                let lane: Lane = entry.or_insert_with_key(|folder| self.lane(folder.as_deref())).clone();
                self.lanes.lock().of_file.insert(file.clone(), lane.clone());
                lane
            });
            waiting.push((file, lane));
        }
        waiting
    }

    /// The lane of the project that a conversation was started in.
    pub fn lane(&self, start_folder: Option<&Path>) -> Lane {
        let project = start_folder.map(|folder| locate(folder).project);
        self.lanes.lock().of_project.entry(project).or_default().clone()
    }
}

pub fn read_envelope(file: &Path) -> Result<Envelope> {
    let bytes = require_plain(file).and_then(|()| fs::read(file)).map_err(anyhow::Error::from)?;
    serde_json::from_slice(&bytes).map_err(|error| Error::Invalid(error.to_string()))
}

fn require_plain(file: &Path) -> io::Result<()> {
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() <= MAX_REQUEST_BYTES as u64 {
        return Ok(());
    }
    Err(ErrorKind::InvalidData.into())
}

fn start_folder_in(file: &Path, engine: &Engine) -> Option<PathBuf> {
    if let Some(folder) = project_dir_in_head(file)
        && folder.is_absolute()
    {
        return Some(folder);
    }
    let envelope = read_envelope(file).ok()?;
    let payload = Payload::parse(envelope.payload.get()).ok()?;
    engine.start_folder(&envelope, &payload.event).ok()
}

/// A payload may be megabytes long, and the hook of another project should not have to read it.
fn project_dir_in_head(file: &Path) -> Option<PathBuf> {
    #[derive(Deserialize)]
    struct Head {
        project_dir: Option<PathBuf>,
    }
    require_plain(file).ok()?;
    let mut bytes = Vec::new();
    File::open(file).ok()?.take(HEAD_BYTES).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let (head, _) = text.split_once(r#","payload":"#)?;
    serde_json::from_str::<Head>(&format!("{head}}}")).ok()?.project_dir
}
