//! What one settings file says.

use std::path::{Path, PathBuf};

use orchd_proto::rpc::Problem;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::keys::{self, Kind};
use super::values;
use crate::project::text::{invisible_hint, one_line};
use crate::project::{ProjectLocation, problem};

#[derive(Default)]
pub struct Layer {
    pub entries: Vec<Entry>,
    /// What makes the whole file unusable.
    pub faults: Vec<Problem>,
    /// Keys that are left out while the rest applies.
    pub ignored: Vec<Problem>,
    /// The paths that had to stay in the project, and the folders on the way to them.
    pub paths: Vec<PathBuf>,
}

pub struct Entry {
    pub key: Vec<String>,
    pub value: Value,
}

struct Reader<'a> {
    file: &'a Path,
    text: &'a str,
    place: Option<&'a ProjectLocation>,
    layer: Layer,
}

impl Layer {
    /// `place` is given for a project's file, which is trusted less than the user's.
    pub fn parse(file: &Path, text: &str, place: Option<&ProjectLocation>) -> Self {
        let mut reader = Reader { file, text, place, layer: Self::default() };
        match DeTable::parse(text) {
            Ok(table) => reader.table(&[], table.get_ref()),
            Err(error) => {
                let offset = error.span().map_or(0, |span| span.start);
                let line = text.lines().nth(reader.line(offset) - 1).unwrap_or_default();
                let hint = invisible_hint(line).unwrap_or_default();
                reader.fault(offset, format!("is not valid TOML: {}{hint}", one_line(error.message())));
            }
        }

        reader.layer
    }
}

impl Reader<'_> {
    fn table(&mut self, parent: &[String], table: &DeTable) {
        for (name, value) in table {
            let key = [parent, &[name.get_ref().to_string()]].concat();
            let (dotted, offset) = (key.join("."), name.span().start);
            match (keys::kind(&key), value.get_ref()) {
                (Kind::Unknown, _) => {
                    self.ignore(offset, format!("unknown key `{dotted}`{}", keys::hint(&key)))
                }
                _ if dotted == "retention" && self.place.is_some() => self.refuse(offset, "`retention`"),
                _ if dotted == "runs.notify" && self.place.is_some() => self.refuse(offset, "`runs.notify`"),
                (Kind::Table, DeValue::Table(table)) => self.table(&key, table),
                (Kind::Table, _) => {
                    self.fault(offset, format!("`{dotted}` must be a table, as in [{dotted}]"))
                }
                (Kind::Value, _) => self.value(key, offset, value),
            }
        }
    }

    fn value(&mut self, key: Vec<String>, offset: usize, written: &Spanned<DeValue>) {
        let dotted = key.join(".");
        let value = Value::deserialize(ValueDeserializer::from(written.clone()))
            .map_err(|error| error.message().to_owned())
            .and_then(|value| values::read(&key, value, self.place.is_none()));
        let value = match value {
            Ok(value) => value,
            Err(message) => return self.fault(offset, format!("`{dotted}`: {message}")),
        };
        if self.place.is_some() && dotted == "runs.permission_mode" && value == values::BYPASS {
            return self.refuse(offset, &format!("`{dotted} = {value}`"));
        }
        // A long list is spread over lines, so each item is blamed on its own.
        let items = written.get_ref().as_array().map_or(vec![written], |items| items.iter().collect());
        for item in items {
            let Some(text) = item.get_ref().as_str() else { continue };
            if let Err(message) =
                values::check_pattern(&dotted, text).and_then(|()| self.confine(&dotted, text))
            {
                self.fault(item.span().start, format!("`{dotted}`: {message}"));
            }
        }
        self.layer.entries.push(Entry { key, value });
    }

    fn confine(&mut self, dotted: &str, path: &str) -> Result<(), String> {
        let Some(place) = self.place else { return Ok(()) };
        if !matches!(dotted, "agents.folders" | "runs.state_dir") {
            return Ok(());
        }
        // A worktree falls back to the main checkout, so the path may be opened from either.
        let mut stays = !path.starts_with('~');
        for checkout in place.checkouts() {
            let on_the_way = Path::new(path).ancestors().filter(|part| !part.as_os_str().is_empty());
            self.layer.paths.extend(on_the_way.map(|part| checkout.join(part)));
            stays &= place.holds(&checkout.join(path));
        }
        if stays { Ok(()) } else { Err(format!("`{path}` leads out of the project")) }
    }

    fn refuse(&mut self, offset: usize, what: &str) {
        self.ignore(
            offset,
            format!("{what} is refused in a project's settings; set it in the user's config.toml"),
        );
    }

    fn ignore(&mut self, offset: usize, message: String) {
        self.layer.ignored.push(problem(self.file, Some(self.line(offset)), message));
    }

    fn fault(&mut self, offset: usize, message: String) {
        self.layer.faults.push(problem(self.file, Some(self.line(offset)), message));
    }

    fn line(&self, offset: usize) -> usize {
        // An error at the very end belongs to the last line that has text.
        let before = self.text.bytes().take(offset.min(self.text.trim_end().len()));
        1 + before.filter(|byte| *byte == b'\n').count()
    }
}
