//! Files that are deleted or corrupted under the daemon.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::crashes::fire_hooks;
use super::{seeded, session_ids};
use crate::sandbox::{ORCHD, Sandbox, eventually};
use crate::transport::support::Running;

#[test]
fn a_deleted_socket_costs_no_event() {
    let sandbox = Sandbox::new();
    fire_hooks(&sandbox, 4, 200, 5, || {
        eventually("a socket", || fs::remove_file(sandbox.orchd_home().socket()).ok());
    });
}

#[test]
fn a_daemon_leaves_when_its_state_is_deleted_and_the_next_starts_afresh() {
    let removals: [fn(&Sandbox) -> std::io::Result<()>; 3] = [
        |sandbox| fs::remove_dir_all(sandbox.state()),
        |sandbox| fs::rename(sandbox.state(), sandbox.root.join("moved")),
        |sandbox| fs::remove_file(sandbox.orchd_home().database()),
    ];
    for remove in removals {
        let sandbox = Sandbox::new();
        let mut daemon = Running(sandbox.command(ORCHD).arg("serve").spawn().unwrap());
        eventually("the daemon", || sandbox.listening_pid());
        sandbox.hook(sandbox.prompt_event("before", "hello"));
        remove(&sandbox).unwrap();
        assert!(daemon.exits_cleanly());
        let told = sandbox.hook(sandbox.prompt_event("after", "hello"));
        assert!(told["systemMessage"].as_str().unwrap().contains("deleted or replaced"));
        assert!(sandbox.hook(sandbox.prompt_event("after", "again")).is_null());
        assert_eq!(session_ids(&sandbox), ["after"]);
    }
}

/// Stops the daemon, and fills the page that `query` names with noise. Returns the file's new content.
fn corrupt_page(sandbox: &Sandbox, query: &str) -> Vec<u8> {
    sandbox.hook(sandbox.prompt_event("before", "hello"));
    sandbox.orchd(&["stop"]);
    let path = sandbox.orchd_home().database();
    let page: u32 =
        rusqlite::Connection::open(&path).unwrap().query_row(query, [], |row| row.get(0)).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    seeded().fill(bytes.chunks_mut(4096).nth(page as usize - 1).unwrap());
    fs::write(path, &bytes).unwrap();
    bytes
}

fn set_aside(sandbox: &Sandbox) -> Vec<PathBuf> {
    let entries = fs::read_dir(sandbox.state()).unwrap().map(|entry| entry.unwrap().path().join("orchd.db"));
    let mut copies: Vec<_> = entries.filter(|copy| copy.exists()).collect();
    copies.sort();
    copies
}

const EVENTS_PAGE: &str = "SELECT rootpage FROM sqlite_schema WHERE name = 'events'";

#[test]
fn a_corrupt_database_is_set_aside_and_the_user_is_told_once() {
    let sandbox = Sandbox::new();
    let mut corrupted = Vec::new();
    // The first is found on opening, and the second only by a write.
    for page in ["SELECT 1", EVENTS_PAGE] {
        corrupted.push(corrupt_page(&sandbox, page));
        let answers = ["a", "b", "c"].map(|prompt| sandbox.hook(sandbox.prompt_event("after", prompt)));
        let notices: Vec<_> = answers.iter().filter_map(|answer| answer["systemMessage"].as_str()).collect();
        let copies = set_aside(&sandbox);
        let folder = copies.last().unwrap().parent().unwrap().to_str().unwrap();
        assert!(matches!(notices[..], [notice] if notice.contains(folder)), "{notices:?}");
        assert!(copies.iter().map(|copy| fs::read(copy).unwrap()).eq(corrupted.iter().cloned()));
        assert_eq!((session_ids(&sandbox), sandbox.stored_events()), (vec!["after".into()], 3));
    }
}

#[test]
fn the_check_reports_damage() {
    let sandbox = Sandbox::new();
    corrupt_page(&sandbox, EVENTS_PAGE);
    assert_ne!(sandbox.call("daemon.check", json!({}))["faults"][0], Value::Null);
    assert_eq!(set_aside(&sandbox), Vec::<PathBuf>::new());
}

#[test]
fn a_daemon_whose_log_is_deleted_saves_it_and_leaves() {
    let sandbox = Sandbox::new();
    let mut daemon = Running(sandbox.command(ORCHD).arg("serve").spawn().unwrap());
    eventually("the daemon", || sandbox.listening_pid());
    sandbox.hook(sandbox.prompt_event("before", "hello"));
    fs::remove_file(sandbox.state().join("orchd.db-wal")).unwrap();
    assert!(daemon.exits_cleanly());

    sandbox.hook(sandbox.prompt_event("later", "hello"));
    sandbox.crash_daemon();
    let mut stored = session_ids(&sandbox);
    stored.sort();
    assert_eq!(stored, ["before", "later"]);
}
