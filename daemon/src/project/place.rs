//! Which project a folder belongs to.

use std::env;
use std::path::{Component, Path, PathBuf};

use super::git::Repository;
use crate::host::paths;
use crate::policy::paths::relative_to;

/// The project and the checkout that a folder is in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProjectLocation {
    /// The main checkout, which names the project.
    pub project: PathBuf,
    /// The top of this worktree.
    pub root: PathBuf,
    /// Folders with a host's folder of their own between the located folder and `root`, the nearest first.
    pub(super) nested: Vec<PathBuf>,
    repository: Option<Repository>,
}

/// Both paths are canonical. A deleted folder is placed by the ancestors that are left.
pub fn locate(folder: &Path) -> ProjectLocation {
    let folder = canonical(folder);
    let checkout = folder.ancestors().find_map(|top| Some((top, Repository::at(top)?)));
    let (root, repository) = match checkout {
        Some((top, repository)) => (top, Some(repository)),
        None => (folder.ancestors().find(|top| marks_a_project(top)).unwrap_or(&folder), None),
    };
    let below_root = folder.ancestors().take_while(|ancestor| *ancestor != root);
    ProjectLocation {
        project: repository.as_ref().and_then(Repository::main_checkout).unwrap_or_else(|| root.into()),
        root: root.into(),
        nested: below_root
            .filter(|ancestor| ancestor.join(paths::FOLDER).is_dir())
            .map(PathBuf::from)
            .collect(),
        repository,
    }
}

fn marks_a_project(folder: &Path) -> bool {
    folder.join(paths::ORCHD_FOLDER).is_dir() && env::home_dir().is_none_or(|home| canonical(&home) != folder)
}

fn canonical(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| Path::new("/").join(path));
    let resolved = path
        .ancestors()
        .find_map(|ancestor| Some(ancestor.canonicalize().ok()?.join(path.strip_prefix(ancestor).ok()?)));
    path_clean::clean(resolved.as_ref().unwrap_or(&path))
}

impl ProjectLocation {
    /// `None` on a detached head.
    pub fn git_branch(&self) -> Option<String> {
        self.repository.as_ref()?.branch()
    }

    /// The address of `origin`, else of the first remote, without credentials.
    pub fn git_remote(&self) -> Option<String> {
        self.repository.as_ref()?.remote()
    }

    /// A written path, from the top of the checkout that holds it. `None` outside the project.
    pub fn path_within(&self, cwd: &Path, written: &str) -> Option<PathBuf> {
        let path = path_clean::clean(cwd.join(written));
        // The file's own name is kept, so that an allowed file may be a link.
        let (real, existing) =
            path.ancestors().skip(1).find_map(|folder| Some((folder.canonicalize().ok()?, folder)))?;
        let rest = path.strip_prefix(existing).ok()?.to_str()?;
        let in_worktree = || {
            let place = locate(&real);
            if place.project != self.project {
                return None;
            }
            relative_to(&place.root, &real, rest)
        };
        in_worktree().or_else(|| relative_to(&self.root, &real, rest))
    }

    /// Where the project's files are looked for. A worktree lacks the untracked ones of the main checkout.
    pub(super) fn checkouts(&self) -> impl DoubleEndedIterator<Item = &Path> {
        let main = (self.project != self.root).then_some(self.project.as_path());
        std::iter::once(self.root.as_path()).chain(main)
    }

    /// Whether a path, which need not exist, stays in the project once its links are followed.
    /// A relative one starts at `root`.
    pub(super) fn holds(&self, path: &Path) -> bool {
        if path.starts_with("~") {
            return false;
        }
        let mut resolved = PathBuf::new();
        for component in self.root.join(path).components() {
            match component {
                Component::ParentDir => _ = resolved.pop(),
                other => resolved.push(other),
            }
            if resolved.is_symlink() {
                let Ok(target) = resolved.canonicalize() else { return false };
                resolved = target;
            }
        }
        self.checkouts().any(|checkout| resolved.starts_with(checkout))
    }
}
