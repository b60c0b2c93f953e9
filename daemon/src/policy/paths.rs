//! Which paths the main agent may write.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use path_clean::PathClean;

/// A glob or regular expression in the settings that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the pattern `{pattern}` is not valid: {message}")]
pub struct BadPattern {
    pub pattern: String,
    pub message: String,
}

impl BadPattern {
    pub(super) fn new(pattern: &str, message: impl ToString) -> Self {
        Self { pattern: pattern.to_owned(), message: message.to_string() }
    }
}

/// Globs that start at the project's root. `*` stays within a folder, `**` crosses folders,
/// and a glob that matches a folder covers everything below it.
#[derive(Debug, Clone)]
pub struct AllowedPaths(GlobSet);

impl AllowedPaths {
    pub fn new(globs: &[String]) -> Result<Self, BadPattern> {
        let mut set = GlobSetBuilder::new();
        for written in globs {
            if written.trim().is_empty() {
                return Err(BadPattern::new(written, "it is empty"));
            }
            let clean = Path::new(written.trim()).clean();
            if clean.is_absolute() || clean.starts_with("..") {
                return Err(BadPattern::new(
                    written,
                    "it must be relative to the project, and stay inside it",
                ));
            }
            let clean = clean.to_string_lossy();
            let glob = GlobBuilder::new(if clean == "." { "**" } else { &clean })
                .literal_separator(true)
                // On macOS, `readme.md` is the file `README.md`.
                .case_insensitive(cfg!(target_os = "macos"))
                .build();
            set.add(glob.map_err(|error| BadPattern::new(written, error.kind()))?);
        }
        set.build().map(Self).map_err(|error| BadPattern::new(error.glob().unwrap_or_default(), error.kind()))
    }

    pub fn allows(&self, relative: &Path) -> bool {
        relative.clean().ancestors().any(|path| !path.as_os_str().is_empty() && self.0.is_match(path))
    }
}

/// Where `written`, as seen from `cwd`, lies within `root`. Links are not followed.
pub fn relative_to(root: &Path, cwd: &Path, written: &str) -> Option<PathBuf> {
    cwd.join(written).clean().strip_prefix(root.clean()).ok().map(Path::to_path_buf)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(globs: &[&str]) -> Result<AllowedPaths, BadPattern> {
        AllowedPaths::new(&globs.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    #[test]
    fn globs_start_at_the_root_and_cover_what_is_below_them() {
        let paths = allowed(&[".planning/", "./README.md", "docs/*.md", "**/*.snap", "notes"]).unwrap();
        for path in [".planning", ".planning/a/b.md", "README.md", "docs/a.md", "a/b/c.snap", "notes/x"] {
            assert!(paths.allows(Path::new(path)), "{path}");
        }
        for path in
            [".planning/../src/a.ts", ".planning2/a", "README.md.bak", "a/README.md", "docs/a/b.md", ""]
        {
            assert!(!paths.allows(Path::new(path)), "{path}");
        }
        assert!(allowed(&["./"]).unwrap().allows(Path::new("src/a.rs")));
    }

    #[test]
    fn a_bad_glob_is_named() {
        for glob in ["src/[", "", "/etc", "a/../../b"] {
            assert_eq!(allowed(&["ok", glob]).unwrap_err().pattern, glob);
        }
    }

    #[test]
    fn paths_are_normalised_against_the_root() {
        let within = |written| relative_to(Path::new("/p"), Path::new("/p/app"), written);
        assert_eq!(within("./a//b.rs"), Some("app/a/b.rs".into()));
        assert_eq!(within("/p/.planning/../src/a.ts"), Some("src/a.ts".into()));
        assert_eq!(within("../../p/x"), Some("x".into()));
        assert_eq!(within("../../x"), None);
        assert_eq!(within("/project/x"), None);
    }
}
