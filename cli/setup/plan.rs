//! Changes to the user's files. All are worked out before any is written, so a bad file stops them all.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use orchd_proto::home::{Home, open_lock};

use super::files;
use super::json_edit::JsonEdit;
use super::json_text::{JsonText, is_blank};
use super::ledger::Ledger;

pub struct Plan {
    pub ledger: Ledger,
    /// What the user should know beside the list of changes.
    pub notes: Vec<String>,
    changes: Vec<Change>,
    home: Home,
    /// Held from reading the ledger to writing it. A dry run has none.
    lock: Option<File>,
}

struct Change {
    path: PathBuf,
    purposes: Vec<&'static str>,
    before: Option<String>,
    after: Option<String>,
}

impl Plan {
    pub fn new(dry_run: bool) -> anyhow::Result<Self> {
        let home = Home::from_env()?;
        let take_lock = || {
            home.create()?;
            let lock = open_lock(&home.dir().join("installs.lock"))?;
            lock.lock().map(|()| lock)
        };
        let lock = if dry_run { Ok(None) } else { take_lock().map(Some) };
        let lock = lock.with_context(|| format!("cannot write in {}", home.dir().display()))?;
        Ok(Self { ledger: Ledger::load(&home)?, notes: Vec::new(), changes: Vec::new(), home, lock })
    }

    /// A file's text after the changes so far.
    pub fn read(&self, path: &Path) -> anyhow::Result<Option<String>> {
        let planned = self.changes.iter().find(|change| change.path == path);
        planned.map_or_else(|| files::read(path), |change| Ok(change.after.clone()))
    }

    /// Plans to write a file, or with `None` to delete it.
    pub fn put(&mut self, path: &Path, purpose: &'static str, after: Option<String>) -> anyhow::Result<()> {
        let before = self.read(path)?;
        if before == after {
            return Ok(());
        }
        if let Some(change) = self.changes.iter_mut().find(|change| change.path == path) {
            change.purposes.retain(|other| *other != purpose);
            change.purposes.push(purpose);
            change.after = after;
        } else {
            self.changes.push(Change { path: path.to_owned(), purposes: vec![purpose], before, after });
        }
        Ok(())
    }

    /// Edits a file that is shared with the user. A missing one is blank, and one that becomes blank goes.
    pub fn edit(
        &mut self,
        path: &Path,
        purpose: &'static str,
        edit: impl FnOnce(&str, &mut Ledger) -> anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        let holds_nothing = |text: &str| is_blank(&text.replacen('{', "", 1).replacen('}', "", 1));
        let before = self.read(path)?;
        let old = before.as_deref().unwrap_or_default();
        let new = edit(old, &mut self.ledger).with_context(|| format!("cannot edit {}", path.display()))?;
        let after = match (holds_nothing(old), holds_nothing(&new)) {
            (true, true) => return Ok(()),
            (false, true) => self.ledger.empty_files.remove(path).or(path.is_symlink().then_some(new)),
            (true, false) => {
                self.ledger.empty_files.remove(path);
                self.ledger.empty_files.extend(before.map(|text| (path.to_owned(), text)));
                Some(new)
            }
            (false, false) => Some(new),
        };
        self.put(path, purpose, after)
    }

    pub fn edit_json(
        &mut self,
        file: &Path,
        purpose: &'static str,
        edit: impl FnOnce(&mut JsonEdit) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.edit(file, purpose, |text, ledger| {
            let json = JsonText::parse(text).context("it is not valid JSON")?;
            let mut editing = JsonEdit { json, file, ledger };
            edit(&mut editing)?;
            Ok(editing.json.text().to_owned())
        })
    }

    /// Writes the changes, unless this is a dry run, and returns a line for each.
    pub fn carry_out(&mut self) -> anyhow::Result<Vec<String>> {
        self.changes.retain(|change| change.before != change.after);
        let dry_run = self.lock.is_none();
        if !dry_run {
            self.write()?;
        }
        let lines = self.changes.iter().map(|change| {
            let (done, planned) = match (&change.before, &change.after) {
                (None, _) => ("Created", "Would create"),
                (_, None) => ("Deleted", "Would delete"),
                _ => ("Updated", "Would update"),
            };
            let verb = if dry_run { planned } else { done };
            format!("{verb} {} ({})", change.path.display(), change.purposes.join(", "))
        });
        Ok(lines.collect())
    }

    /// Plans and carries out one part of a job. If it fails, the other parts can still be done.
    pub fn attempt(
        &mut self,
        part: impl FnOnce(&mut Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<String>> {
        let ledger = self.ledger.clone();
        let outcome = part(self).and_then(|()| self.carry_out());
        self.changes.clear();
        outcome.inspect_err(|_| self.ledger = ledger)
    }

    fn write(&mut self) -> anyhow::Result<()> {
        for (done, change) in self.changes.iter().enumerate() {
            let missing = change.path.ancestors().skip(1).take_while(|folder| !folder.exists());
            self.ledger.made_folders.extend(missing.map(Path::to_owned));
            if let Err(error) = replace(&change.path, &change.before, &change.after) {
                for change in &self.changes[..done] {
                    _ = replace(&change.path, &change.after, &change.before);
                }
                remove_empty_folders(&mut self.ledger);
                return Err(error);
            }
        }
        remove_empty_folders(&mut self.ledger);
        let path = Ledger::path(&self.home);
        files::write(&path, &serde_json::to_string_pretty(&self.ledger)?)
    }
}

fn replace(path: &Path, before: &Option<String>, after: &Option<String>) -> anyhow::Result<()> {
    // A running host writes these files too.
    ensure!(files::read(path)? == *before, "{} changed meanwhile; run the command again", path.display());
    after.as_ref().map_or_else(|| files::delete(path), |text| files::write(path, text))
}

fn remove_empty_folders(ledger: &mut Ledger) {
    for inner_first in ledger.made_folders.iter().rev() {
        _ = fs::remove_dir(inner_first);
    }
    ledger.made_folders.retain(|folder| folder.exists());
}
