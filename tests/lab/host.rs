//! Installs the pinned hosts, and limits how many tests run one at once.

use std::cell::RefCell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{env, thread};

use crate::sandbox::stdout_of;

const VERSION: &str = include_str!("../../plugin/host-version").trim_ascii();
pub const CODEX_VERSION: &str = include_str!("../../hosts/src/codex/tested-version").trim_ascii();
const SLOTS: usize = 2;

/// Claude Code's binary, from its maker's npm package. `ORCHD_TEST_HOST_VERSION` picks another version.
pub fn binary() -> PathBuf {
    let version = env::var("ORCHD_TEST_HOST_VERSION").unwrap_or_else(|_| VERSION.to_owned());
    cached(&format!("claude-{version}"), &format!("@anthropic-ai/claude-code@{version}"), |modules| {
        entries(&modules.join("@anthropic-ai")).map(|it| it.join("claude")).filter(|it| it.is_file()).min()
    })
}

/// Codex's binary, with the programs beside it that it needs. `ORCHD_TEST_CODEX_VERSION` picks another version.
pub fn codex_binary() -> PathBuf {
    let version = env::var("ORCHD_TEST_CODEX_VERSION").unwrap_or_else(|_| CODEX_VERSION.to_owned());
    let folder = cached(&format!("codex-{version}"), &format!("@openai/codex@{version}"), |modules| {
        let mut targets = entries(&modules.join("@openai")).flat_map(|it| entries(&it.join("vendor")));
        targets.find(|target| target.join("bin/codex").is_file())
    });
    folder.join("bin/codex")
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
}

/// The part of an npm package that `find` picks in `node_modules`, kept under `name`.
/// `ORCHD_TEST_HOST_CACHE` picks another folder for it.
fn cached(name: &str, package: &str, find: impl Fn(&Path) -> Option<PathBuf>) -> PathBuf {
    let cache = env::var_os("ORCHD_TEST_HOST_CACHE")
        .map_or_else(|| Path::new(env!("CARGO_TARGET_TMPDIR")).join("claude-code"), PathBuf::from);
    fs::create_dir_all(&cache).unwrap();
    let cache = cache.canonicalize().unwrap();
    let lock = File::create(cache.join("install.lock")).unwrap();
    lock.lock().unwrap();
    let kept = cache.join(name);
    if kept.exists() {
        return kept;
    }
    let download = tempfile::tempdir_in(&cache).unwrap();
    let installed = Command::new("npm")
        .args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"])
        .arg(download.path())
        .arg(package)
        .output()
        .expect("these tests need npm, to install the hosts");
    stdout_of(installed);
    let Some(found) = find(&download.path().join("node_modules")) else {
        panic!("npm installed no {package} for this platform")
    };
    // It is moved into place last, so an interrupted download leaves nothing behind to trust.
    fs::rename(found, &kept).unwrap();
    kept
}

/// Waits for a turn to run the host. File locks also hold where each test is a process.
pub fn slot() -> Arc<File> {
    thread_local! {
        /// The labs of one test share a slot, or two such tests would wait for each other.
        static HELD: RefCell<Weak<File>> = const { RefCell::new(Weak::new()) };
    }
    HELD.with_borrow_mut(|held| {
        let slot = held.upgrade().unwrap_or_else(|| Arc::new(free_slot()));
        *held = Arc::downgrade(&slot);
        slot
    })
}

fn free_slot() -> File {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    fs::create_dir_all(folder).unwrap();
    loop {
        let mut slots = (0..SLOTS).map(|n| File::create(folder.join(format!("host-{n}.lock"))).unwrap());
        if let Some(slot) = slots.find(|slot| slot.try_lock().is_ok()) {
            return slot;
        }
        thread::sleep(Duration::from_millis(100));
    }
}
