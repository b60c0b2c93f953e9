//! Starting, stopping and replacing the daemon.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::thread;

use nix::sys::signal::{Signal, kill};
use orchd_client::Connection;
use orchd_proto::rpc::DaemonStatus;
use serde_json::{Value, json};

use super::support::{FakeDaemon, Lines, Running, STATUS, envelope, outage_notice};
use crate::sandbox::{HOOK, ORCHD, Sandbox, eventually};

#[test]
fn thirty_two_hooks_at_once_start_one_daemon() {
    let sandbox = &Sandbox::new();
    thread::scope(|scope| {
        for number in 0..32 {
            scope.spawn(move || sandbox.hook(sandbox.prompt_event("s1", &format!("prompt {number}"))));
        }
    });
    assert_eq!(sandbox.session("s1")["events"], 32);
    assert_eq!(sandbox.daemon_log().matches("serving").count(), 1);
    assert_eq!(sandbox.hook_failures(), [""; 0]);
}

#[test]
fn the_daemon_inherits_nothing_from_the_hook() {
    let sandbox = Sandbox::new();
    let mut hook = sandbox.command("sh");
    hook.args(["-c", r#"exec "$0" 7>&1 8>&2"#, HOOK]).env("ANTHROPIC_API_KEY", "dummy");
    // This returns only when every copy of the hook's pipes is closed.
    sandbox.prompt_through(&mut hook, "hello");
    let pid = sandbox.listening_pid().unwrap();
    assert_eq!(nix::unistd::getsid(Some(pid)), Ok(pid));
    if cfg!(target_os = "linux") {
        let environment = fs::read_to_string(format!("/proc/{pid}/environ")).unwrap();
        let names: Vec<_> =
            environment.split('\0').filter_map(|entry| Some(entry.split_once('=')?.0)).collect();
        assert_eq!(names, ["HOME", "ORCHD_HOME"]);
        assert_eq!(fs::read_link(format!("/proc/{pid}/cwd")).unwrap().as_os_str(), "/");
    }
}

#[test]
fn a_crash_leaves_nothing_in_the_way_and_no_bystander_is_signalled() {
    let sandbox = Sandbox::new();
    let first = sandbox.start_daemon();
    sandbox.crash_daemon();
    assert!(sandbox.orchd_home().socket().exists());
    let mut bystander = Running(sandbox.command("sleep").arg("600").spawn().unwrap());
    fs::write(sandbox.orchd_home().daemon_lock(), bystander.pid().to_string()).unwrap();

    assert_eq!(sandbox.orchd(&["stop"]), "No daemon is running.\n");
    assert_ne!(sandbox.start_daemon(), first);
    assert_eq!(bystander.0.try_wait().unwrap(), None);
}

#[test]
fn a_second_daemon_is_refused_unless_it_is_to_replace_the_first() {
    let sandbox = Sandbox::new();
    let first = sandbox.start_daemon();
    assert!(sandbox.orchd_error(&["serve"]).contains("already running"));
    assert_eq!(sandbox.start_daemon(), first);

    let second = Running(sandbox.command(ORCHD).args(["serve", "--replace"]).spawn().unwrap());
    eventually("the second daemon", || sandbox.listening_pid().filter(|pid| *pid == second.pid()));
}

#[test]
fn sigterm_stops_it_cleanly() {
    let sandbox = Sandbox::new();
    let mut daemon = Running(sandbox.command(ORCHD).arg("serve").spawn().unwrap());
    eventually("the daemon", || sandbox.listening_pid());
    sandbox.hook(sandbox.prompt_event("s1", "hello"));
    let _idle = Connection::existing(&sandbox.orchd_home()).unwrap().unwrap();
    kill(daemon.pid(), Signal::SIGTERM).unwrap();

    assert!(daemon.exits_cleanly());
    assert!(!sandbox.orchd_home().socket().exists());
    assert_eq!(sandbox.state().join("orchd.db-wal").metadata().unwrap().len(), 0);
    assert_eq!(sandbox.stored_events(), 1);
}

#[test]
fn stop_returns_when_the_files_are_free_and_a_connection_goes_on_with_the_next_daemon() {
    let sandbox = Sandbox::new();
    let first = sandbox.start_daemon();
    let mut connection = Connection::existing(&sandbox.orchd_home()).unwrap().unwrap();
    connection.call(&DaemonStatus {}).unwrap();
    assert!(sandbox.orchd(&["stop"]).contains(&first.to_string()));
    fs::File::open(sandbox.orchd_home().daemon_lock()).unwrap().try_lock().unwrap();

    let second = sandbox.start_daemon();
    assert_eq!(connection.call(&DaemonStatus {}).unwrap().pid as i32, second.as_raw());
}

#[test]
fn the_state_is_private() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.state()).unwrap();
    fs::set_permissions(sandbox.state(), PermissionsExt::from_mode(0o777)).unwrap();
    sandbox.start_daemon();
    for name in [".", "orchd.sock", "orchd.db", "orchd.db-wal", "log"] {
        assert_eq!(sandbox.state().join(name).metadata().unwrap().mode() & 0o077, 0, "{name}");
    }
}

#[test]
fn a_shared_folder_is_refused_and_left_as_it_is() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.state()).unwrap();
    fs::set_permissions(sandbox.state(), PermissionsExt::from_mode(0o1777)).unwrap();
    assert!(sandbox.orchd_error(&["call", "daemon.status"]).contains("set ORCHD_HOME"));
    assert_eq!(sandbox.state().metadata().unwrap().mode() & 0o7777, 0o1777);
}

#[test]
fn a_deep_home_gets_a_short_private_socket() {
    let mut sandbox = Sandbox::new();
    let deep = sandbox.root.join("deep ".repeat(30));
    sandbox.env.push(("ORCHD_HOME".into(), deep.display().to_string()));
    let elsewhere = [("TMPDIR", &sandbox.project), ("XDG_RUNTIME_DIR", &sandbox.project)];
    sandbox.prompt_through(sandbox.command(HOOK).envs(elsewhere).env("ORCHD_HOME", deep.join("")), "hello");

    let socket = sandbox.orchd_home().socket();
    assert_eq!(sandbox.call("daemon.status", json!({}))["socket"], json!(socket));
    assert!(socket.as_os_str().len() <= 103);
    assert_eq!(socket.parent().unwrap().metadata().unwrap().mode() & 0o777, 0o700);
    assert_eq!(sandbox.daemon_log().matches("serving").count(), 1);
    assert_eq!(sandbox.stored_events(), 1);
}

#[test]
fn old_logs_are_dropped() {
    let sandbox = Sandbox::new();
    for day in 10..30 {
        sandbox.write(sandbox.orchd_home().logs().join(format!("orchd.2020-01-{day}.log")), "old\n");
    }
    sandbox.start_daemon();
    assert_eq!(fs::read_dir(sandbox.orchd_home().logs()).unwrap().count(), 7);
}

/// A daemon of another release, with pid 1, that answers nothing to hooks and stops when asked to.
fn daemon_of_release(sandbox: &Sandbox, version: &str) -> FakeDaemon {
    let socket = sandbox.orchd_home().socket();
    let status = json!({"pid": 1, "version": version, "started_at": "2020-01-01T00:00:00Z", "home": "/", "socket": socket});
    sandbox.fake_daemon(move |first, mut lines| {
        let (status, socket, mut next) = (status.clone(), socket.clone(), Some(first));
        thread::spawn(move || {
            while let Some(request) = next {
                let result =
                    if request["method"] == "hook.event" { &json!({"output": null}) } else { &status };
                lines.write(format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "result": result})));
                if request["method"] == "daemon.stop" {
                    return fs::remove_file(socket).unwrap();
                }
                next = lines.receive();
            }
        });
        true
    })
}

#[test]
fn a_newer_command_replaces_an_older_daemon_and_a_hook_does_not() {
    let sandbox = Sandbox::new();
    let _old = daemon_of_release(&sandbox, "0.0.9");
    assert_eq!(sandbox.hook(sandbox.prompt_event("s1", "hello")), Value::Null);
    assert_eq!(Lines::to(&sandbox).ask(STATUS)["result"]["version"], "0.0.9");
    assert_eq!(sandbox.call("daemon.status", json!({}))["version"], orchd_proto::VERSION);
    sandbox.orchd(&["stop"]);
}

#[test]
fn an_older_command_leaves_a_newer_daemon() {
    let sandbox = Sandbox::new();
    let _new = daemon_of_release(&sandbox, "10.0.0");
    assert_eq!(sandbox.call("daemon.status", json!({}))["version"], "10.0.0");
}

#[test]
fn an_old_and_a_new_client_alternate() {
    let sandbox = Sandbox::new();
    let pid = sandbox.start_daemon();
    let mut newer = Connection::existing(&sandbox.orchd_home()).unwrap().unwrap();
    for round in 0..100 {
        sandbox.hook(sandbox.prompt_event("s1", &format!("old {round}")));
        let payload = sandbox.prompt_event("s1", &format!("new {round}"));
        let mut grown = envelope(&format!("new-{round}"), jiff::Timestamp::now(), payload);
        grown["version"] = json!(2);
        grown["added_later"] = json!({"a": 1});
        newer.call_raw("hook.event", json!({"envelope": grown, "also_added": true})).unwrap();
    }
    assert_eq!((sandbox.stored_events(), sandbox.start_daemon()), (200, pid));
}

#[test]
fn a_newer_database_is_left_untouched() {
    let sandbox = Sandbox::new();
    sandbox.start_daemon();
    sandbox.orchd(&["stop"]);
    let path = sandbox.orchd_home().database();
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = fs::read(&path).unwrap();

    assert!(outage_notice(&sandbox.hook(sandbox.prompt_event("s1", "hello"))).contains("upgrade orchd"));
    assert!(sandbox.orchd_error(&["call", "daemon.status"]).contains("a newer orchd wrote it"));
    assert!(fs::read(&path).unwrap() == before);
    assert_eq!(sandbox.spooled(), 1);
}
