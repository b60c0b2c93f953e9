//! A run's files, under `runs/RUN_ID/` in orchd's home.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use orchd_proto::home::Home;
use orchd_proto::rpc::Run;
use orchd_proto::settings::Runs;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::process::end_orphans;
use crate::text::sanitized;

/// File systems allow names of 255 bytes, and a log's name also holds the attempt's number.
const MAX_STEM_BYTES: usize = 236;
const OPTIONS_FILE: &str = "options.json";

#[derive(Clone)]
pub struct RunFiles {
    dir: PathBuf,
    state_file: PathBuf,
}

impl RunFiles {
    pub(crate) fn create(run: &Run, settings: &Runs) -> anyhow::Result<Self> {
        let dir = Home::from_env()?.runs().join(&run.run_id);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&dir);
        made.with_context(|| format!("cannot create {}", dir.display()))?;
        let state_dir = match &settings.state_dir {
            Some(chosen) => run.project.join(chosen).join(&run.run_id),
            None => dir.clone(),
        };
        Ok(Self { dir, state_file: state_dir.join("state.json") })
    }

    /// Every worker saves its options, so a run without them is a conversation's or a script's.
    pub(crate) fn has_had_a_worker(run_id: &str) -> anyhow::Result<bool> {
        Ok(Home::from_env()?.runs().join(run_id).join(OPTIONS_FILE).is_file())
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn state_file(&self) -> &Path {
        &self.state_file
    }

    pub fn log(&self, step_id: &str, attempt: u32) -> PathBuf {
        self.folder().log(step_id, attempt)
    }

    /// Keeps what an attempt was given, for people to read. A full disk must not fail the step.
    pub(crate) fn keep_input(&self, step_id: &str, attempt: u32, input: &str) {
        _ = fs::write(self.folder().input(step_id, attempt), sanitized(input).as_bytes());
    }

    /// What a detached worker prints.
    pub fn worker_log(&self) -> PathBuf {
        self.folder().worker_log()
    }

    pub(crate) fn folder(&self) -> RunFolder {
        RunFolder(self.dir.clone())
    }

    pub(crate) fn options(&self) -> PathBuf {
        self.dir.join(OPTIONS_FILE)
    }

    pub(crate) fn follow_lock(&self) -> PathBuf {
        self.dir.join("follow.lock")
    }

    pub(crate) fn issue(&self) -> PathBuf {
        self.dir.join("issue.json")
    }

    /// Holds copies of slash commands that a worktree lacks.
    pub(crate) fn copied_commands(&self) -> PathBuf {
        self.dir.join("borrowed")
    }
}

/// The files that a run's id is enough to find. The folder may not exist.
pub struct RunFolder(PathBuf);

impl RunFolder {
    pub fn of(home: &Home, run_id: &str) -> Self {
        Self(home.runs().join(run_id))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn log(&self, step_id: &str, attempt: u32) -> PathBuf {
        self.0.join(format!("{}.{attempt}.log", file_stem(step_id)))
    }

    /// The command of an attempt, or the brief of one that has no execution.
    pub fn input(&self, step_id: &str, attempt: u32) -> PathBuf {
        self.log(step_id, attempt).with_extension("input")
    }

    /// It exists while nobody has been shown how the run went on after an answer.
    pub(crate) fn unseen_outcome(&self) -> PathBuf {
        self.0.join("outcome.unseen")
    }

    /// Notes that a person has been shown where the run stopped, so that their next resume tries again.
    /// Returns whether that was still news.
    pub fn mark_outcome_seen(&self) -> bool {
        fs::remove_file(self.unseen_outcome()).is_ok()
    }

    pub fn worker_log(&self) -> PathBuf {
        self.0.join("worker.log")
    }

    /// Ends the processes that the run's dead workers left running.
    pub fn end_orphans(&self) {
        end_orphans(&self.0);
    }

    pub(crate) fn options(&self) -> PathBuf {
        self.0.join(OPTIONS_FILE)
    }

    pub(crate) fn notify_log(&self) -> PathBuf {
        self.0.join("notify.log")
    }

    pub(crate) fn queue_lock(&self) -> PathBuf {
        self.0.join("queue.lock")
    }
}

/// A step's id as part of a file's name: `port[3]/checks` becomes `port@3+checks`.
/// The name needs no quotes in a shell, and is no pattern in a permission rule.
pub fn file_stem(step_id: &str) -> String {
    let mut stem = String::new();
    for character in step_id.chars() {
        match character {
            '[' => stem.push('@'),
            ']' => {}
            '/' => stem.push('+'),
            plain => stem.push(plain),
        }
    }
    // macOS ignores the case of names, so `Build` and `build` need the digest to differ.
    let may_collide = cfg!(target_os = "macos") && stem.contains(char::is_uppercase);
    if stem.len() > MAX_STEM_BYTES || may_collide {
        let digest = twox_hash::XxHash3_64::oneshot(step_id.as_bytes());
        stem.truncate(stem.floor_char_boundary(MAX_STEM_BYTES - 17));
        stem += &format!("+{digest:016x}");
    }
    stem
}

/// Whether a file has to outlast a crash of the machine.
#[derive(Clone, Copy)]
pub enum Durability {
    Synced,
    /// For a file that the next worker writes anew.
    Unsynced,
}

/// None if there is no such file.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read
            .and_then(|bytes| Ok(Some(serde_json::from_slice(&bytes)?)))
            .with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn write_json(path: &Path, value: &impl serde::Serialize, durability: Durability) -> anyhow::Result<()> {
    replace_file(path, &(serde_json::to_string_pretty(value)? + "\n"), durability)
}

/// Replaces a file in one move, so that a reader never sees half of it.
pub fn replace_file(path: &Path, text: &str, durability: Durability) -> anyhow::Result<()> {
    let write = || -> io::Result<()> {
        let dir = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        // A step may have removed the folder, as `git clean` does.
        if !dir.is_dir() {
            fs::create_dir_all(dir)?;
        }
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(text.as_bytes())?;
        match durability {
            Durability::Synced => file.as_file().sync_all()?,
            Durability::Unsynced => {
                // ext4 starts a write to disk at a rename over a file, but not at an exchange. The old
                // text is then deleted with the temporary name. With no old file, the exchange fails.
                if renameat_with(CWD, file.path(), CWD, path, RenameFlags::EXCHANGE).is_ok() {
                    return Ok(());
                }
            }
        }
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_id_is_its_own_file_name_and_a_nested_one_stays_in_the_folder() {
        for (step_id, stem) in
            [("build_2-a", "build_2-a"), ("port[3]", "port@3"), ("port[3]/checks", "port@3+checks")]
        {
            assert_eq!(file_stem(step_id), stem);
        }
    }

    #[test]
    fn long_ids_get_distinct_names_that_a_file_system_takes() {
        let parents = "a-long-name-of-a-step[10]/".repeat(12);
        let [lint, tests] = ["lint", "tests"].map(|step| file_stem(&format!("{parents}{step}")));
        assert_ne!(lint, tests);
        assert!(format!("{lint}.{}.log", u32::MAX).len() <= 255);
    }
}
