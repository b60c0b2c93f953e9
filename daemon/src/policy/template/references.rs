//! Which values a template or an expression reads.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{describe, environment};

/// A member that is named in brackets, as an id with a hyphen must be.
static BRACKETED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([\w\]])((?:\[\s*(?:"[A-Za-z0-9_-]+"|'[A-Za-z0-9_-]+')\s*\])+)"#).expect("a valid pattern")
});
static SLICE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([\w\])])\[((?:[^\[\]:'"{}]|\[[^\[\]:]*\])*(?::(?:[^\[\]:'"{}]|\[[^\[\]:]*\])*){1,2})\]"#)
        .expect("a valid pattern")
});
const ESCAPED: &str = "_orchd_";
const HYPHEN: &str = "_orchd_hyphen_";

/// Each is a variable with the members that follow it, such as `steps`, `plan`, `output`, `files`.
#[derive(Debug, Default)]
pub struct References(BTreeSet<Vec<String>>);

impl References {
    /// A source that is not valid reads nothing. Rendering it tells what is wrong.
    pub fn in_template(source: &str) -> Self {
        Self::checked_template(&without_slices(source))
            .or_else(|_| Self::checked_template(source))
            .unwrap_or_default()
    }

    pub fn in_expression(source: &str) -> Self {
        Self::checked_expression(source).unwrap_or_default()
    }

    pub fn checked_template(source: &str) -> Result<Self, String> {
        if !source.contains('{') {
            return Ok(Self::default());
        }
        let (environment, dotted) = (environment(), with_dots(source));
        environment.template_from_str(source).map_err(describe)?;
        let template = environment.template_from_str(&dotted).map_err(describe)?;
        Ok(Self::of_paths(template.undeclared_variables(true)))
    }

    pub fn checked_expression(source: &str) -> Result<Self, String> {
        let (environment, dotted) = (environment(), with_dots(&without_slices(source)));
        environment.compile_expression(source).map_err(describe)?;
        let expression = environment.compile_expression(&dotted).map_err(describe)?;
        Ok(Self::of_paths(expression.undeclared_variables(true)))
    }

    fn of_paths(paths: impl IntoIterator<Item = String>) -> Self {
        let name = |part: &str| part.replace(HYPHEN, "-").trim_start_matches(ESCAPED).to_owned();
        let globals = environment();
        let paths = paths.into_iter().map(|path| path.split('.').map(name).collect::<Vec<_>>());
        Self(paths.filter(|path| !globals.globals().any(|(global, _)| global == path[0])).collect())
    }

    pub fn paths(&self) -> impl Iterator<Item = &[String]> {
        self.0.iter().map(Vec::as_slice)
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn has(&self, variable: &str) -> bool {
        self.paths().any(|path| path[0] == variable)
    }

    /// A variable that is used whole has all its members read.
    pub fn has_member(&self, variable: &str, member: &str) -> bool {
        self.paths().any(|path| path[0] == variable && path.get(1).is_none_or(|named| named == member))
    }
}

/// The part of a value that some references read.
pub struct Reach<'a>(Vec<&'a [String]>);

impl<'a> Reach<'a> {
    pub fn of(references: &'a References) -> Self {
        Self(references.paths().collect())
    }

    /// What they read of one member. A value that is used whole has all its members read.
    pub fn member(&self, name: &str) -> Self {
        let below = self.0.iter().filter_map(|&path| match path.split_first() {
            None => Some(path),
            Some((first, rest)) if first == name => Some(rest),
            Some(_) => None,
        });
        Self(below.collect())
    }

    pub fn has(&self, name: &str) -> bool {
        !self.member(name).0.is_empty()
    }

    /// What they read of a list's items, which no path names one by one.
    pub fn items(&self) -> Self {
        if self.0.is_empty() { Self(Vec::new()) } else { Self(vec![&[]]) }
    }
}

/// The engine reports `steps["an-id"].report` as just `steps`, so brackets are written as dots for it.
fn with_dots(source: &str) -> String {
    if !source.contains('[') {
        return source.to_owned();
    }
    let dotted = BRACKETED.replace_all(source, |found: &Captures| {
        let names = found[2].split(['"', '\'']).skip(1).step_by(2);
        let members: String = names.map(|name| format!(".{ESCAPED}{}", name.replace('-', HYPHEN))).collect();
        format!("{}{members}", &found[1])
    });
    dotted.into_owned()
}

/// The engine reports nothing for what is sliced, so `a[b:c]` is written as `a[[b, c]]` for it.
fn without_slices(source: &str) -> String {
    let mut text = source.to_owned();
    // A match takes the letter before it, so the second of two slices in a row needs a second pass.
    for _ in 0..2 {
        let indexed = SLICE.replace_all(&text, |found: &Captures| {
            let bounds: Vec<_> = found[2].split(':').filter(|bound| !bound.trim().is_empty()).collect();
            format!("{}[[{}]]", &found[1], bounds.join(", "))
        });
        text = indexed.into_owned();
    }
    text
}
