//! The little that orchd needs from a repository, read from git's files: running git would take longer
//! than a whole hook, and would run what the repository's settings tell it to.

use std::path::{Path, PathBuf};

use super::text::read_text;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repository {
    /// Holds this checkout's `HEAD`.
    own: PathBuf,
    /// Holds `config`. It differs from `own` in a linked worktree.
    common: PathBuf,
}

impl Repository {
    /// The repository whose checkout has its top at `top`.
    pub fn at(top: &Path) -> Option<Self> {
        let marker = top.join(".git");
        if marker.metadata().ok()?.is_dir() {
            if !marker.join("HEAD").exists() {
                return None;
            }
            return Some(Self { own: marker.clone(), common: marker });
        }
        let own = top.join(read(&marker)?.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
        let common = read(&own.join("commondir")).and_then(|path| own.join(path.trim()).canonicalize().ok());
        Some(Self { common: common.unwrap_or_else(|| own.clone()), own })
    }

    /// `None` unless this is a linked worktree. A bare repository stands for its own main checkout.
    pub fn main_checkout(&self) -> Option<PathBuf> {
        if self.own == self.common {
            return None;
        }
        let parent = self.common.parent()?;
        if self.common.ends_with(".git") || Self::at(parent).is_some_and(|above| above.own == self.common) {
            return Some(parent.into());
        }
        // A submodule's repository says where its checkout is.
        let config = read(&self.common.join("config")).unwrap_or_default();
        let checkout = values(&config, "worktree").find(|(section, _)| section.eq_ignore_ascii_case("core"));
        checkout
            .and_then(|(_, path)| self.common.join(path).canonicalize().ok())
            .or(Some(self.common.clone()))
    }

    pub fn branch(&self) -> Option<String> {
        let head = read(&self.own.join("HEAD"))?;
        let branch = head.strip_prefix("ref:")?.trim().strip_prefix("refs/heads/")?;
        // With the reftable format, HEAD holds only this placeholder.
        (branch != ".invalid").then(|| branch.to_owned())
    }

    pub fn remote(&self) -> Option<String> {
        remote_in(&read(&self.common.join("config"))?)
    }
}

fn read(path: &Path) -> Option<String> {
    read_text(path, MAX_FILE_BYTES).ok()
}

/// Each value of a key in a git config file, with its section's header.
fn values<'a>(config: &'a str, wanted: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let mut section = "";
    config.lines().filter_map(move |line| {
        let mut line = line.trim();
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            (section, line) = (header.trim(), rest);
        }
        let (key, value) = line.split_once('=')?;
        let value = match value.trim().strip_prefix('"') {
            Some(quoted) => quoted.split('"').next()?,
            None => value.split(['#', ';']).next()?.trim(),
        };
        key.trim().eq_ignore_ascii_case(wanted).then_some((section, value))
    })
}

fn remote_in(config: &str) -> Option<String> {
    let remotes = values(config, "url").filter_map(|(section, address)| {
        let (kind, name) = section.split_once(' ')?;
        kind.eq_ignore_ascii_case("remote").then_some((name.trim() != "\"origin\"", address))
    });
    remotes.min_by_key(|(is_other, _)| *is_other).map(|(_, address)| without_credentials(address))
}

fn without_credentials(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else {
        // `user@host:path` has no place for a password, but people try.
        return match address.rsplit_once('@') {
            Some((user, host)) if user.contains(':') => host.to_owned(),
            _ => address.to_owned(),
        };
    };
    // A token may stand in for the user's name, and a pasted password may hold a slash or an `@`.
    let has_user = rest.split('/').next().is_some_and(|authority| authority.contains([':', '@']));
    let rest = match rest.rsplit_once('@') {
        Some((_user, host)) if has_user => host,
        _ => rest,
    };
    format!("{scheme}://{}", rest.split('?').next().unwrap_or(rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::policy::seeded;

    #[test]
    fn origin_wins_over_an_earlier_remote() {
        let config = "[submodule \"a\"]\n url = sub\n[remote \"fork\"]\n\turl = fork\n\
                      [Remote \"origin\"]\n\t# url = old\n\tURL = \"git@example.com:a/b.git\" ; note\n";
        assert_eq!(remote_in(config).as_deref(), Some("git@example.com:a/b.git"));
        assert_eq!(remote_in("[remote \"a\"] url = one\n[remote \"b\"]\nurl = two").as_deref(), Some("one"));
        assert_eq!(remote_in("[core]\nbare = false"), None);
    }

    #[test]
    fn credentials_are_dropped_and_nothing_else() {
        for (address, clean) in [
            ("https://token@example.com/a.git", "https://example.com/a.git"),
            ("https://example.com:8443/a.git?token=x", "https://example.com:8443/a.git"),
            ("https://example.com/@scope/a.git", "https://example.com/@scope/a.git"),
            ("me:secret@example.com:a.git", "example.com:a.git"),
            ("../a.git", "../a.git"),
        ] {
            assert_eq!(without_credentials(address), clean);
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn no_password_survives(user in "[a-z]{1,8}", password in "[!-~]{0,20}") {
            let address = format!("https://{user}:{password}@example.com/a.git");
            prop_assert_eq!(without_credentials(&address), "https://example.com/a.git");
        }

        #[test]
        fn any_config_is_read(config in r#"(\[remote "|origin|"\]|url|=|\n|"|#|é| |://|@){0,30}"#) {
            prop_assert!(remote_in(&config).is_none_or(|remote| !remote.contains('\n')));
        }
    }
}
