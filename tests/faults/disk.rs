//! A state folder that cannot be written.

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::Value;

use crate::sandbox::{HOOK, ORCHD, Sandbox, stdout_of};
use crate::transport::support::outage_notice;

/// Root may write anywhere, so it runs the binaries as this user.
const NOBODY: u32 = 65534;

fn shell(sandbox: &Sandbox, script: &str) {
    stdout_of(
        sandbox
            .command("sh")
            .args(["-ec", script, "sh", ORCHD, HOOK])
            .current_dir(&sandbox.root)
            .output()
            .unwrap(),
    );
}

/// Runs copies of the binaries without privileges, and stops their daemon at the end.
struct Unprivileged(Sandbox);

impl Unprivileged {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        shell(&sandbox, r#"mkdir bin; cp "$1" "$2" bin"#);
        if nix::unistd::geteuid().is_root() {
            shell(&sandbox, &format!("chown -R {NOBODY} ."));
        }
        Self(sandbox)
    }

    fn command(&self, name: &str) -> Command {
        let mut command = self.0.command(self.0.root.join("bin").join(name));
        if nix::unistd::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn prompt(&self, prompt: &str) -> Value {
        self.0.prompt_through(&mut self.command("orch-hook"), prompt)
    }

    fn orchd(&self, args: &[&str]) -> String {
        stdout_of(self.command("orchd").args(args).output().unwrap())
    }

    fn events(&self) -> Value {
        serde_json::from_str::<Value>(&self.orchd(&["call", "daemon.check"])).unwrap()["events"].clone()
    }
}

impl Drop for Unprivileged {
    fn drop(&mut self) {
        _ = self.command("orchd").arg("stop").output();
    }
}

#[test]
fn a_read_only_folder_is_reported_once_and_recovered_from() {
    let user = Unprivileged::new();
    user.prompt("before");
    user.orchd(&["stop"]);
    shell(&user.0, "chmod -R a-w home/.orchd");
    let answers = ["a", "b"].map(|prompt| user.prompt(prompt));
    shell(&user.0, "chmod -R u+w home/.orchd");

    assert!(outage_notice(&answers[0]).contains("Permission denied"), "{answers:?}");
    assert_eq!(answers[1], Value::Null);
    assert_eq!(user.prompt("after")["systemMessage"], Value::Null);
    assert_eq!(user.events(), 2);
}

#[test]
fn a_read_only_database_keeps_events_in_the_spool() {
    let user = Unprivileged::new();
    user.prompt("before");
    user.orchd(&["stop"]);
    shell(&user.0, "chmod a-w home/.orchd/orchd.db");
    assert!(outage_notice(&user.prompt("during")).contains("read-only"));
    shell(&user.0, "chmod u+w home/.orchd/orchd.db*");
    assert_eq!(user.events(), 2);
}

/// macOS keeps a service out of `~/Documents` in much this way.
#[test]
fn a_project_that_the_daemon_may_not_read_is_a_failure_with_a_remedy() {
    let user = Unprivileged::new();
    shell(&user.0, "chmod 100 project");
    let report = user.command("orchd").arg("doctor").output().unwrap();
    shell(&user.0, "chmod 700 project");
    let printed = String::from_utf8(report.stdout).unwrap();
    assert!(!report.status.success() && printed.contains("may not read this folder"), "{printed}");
}

#[test]
fn another_user_is_not_answered() {
    use crate::transport::support::{Lines, STATUS};

    // Only root can be two users, and get past the folder's mode.
    if nix::unistd::geteuid().is_root() {
        let user = Unprivileged::new();
        user.prompt("hello");
        let mut root = Lines::to(&user.0);
        root.write(format!("{STATUS}\n"));
        assert_eq!(root.receive(), None);
        assert!(user.0.orchd_error(&["call", "daemon.status"]).contains("another user listens there"));
    }
}

#[test]
fn a_hook_that_may_write_no_file_still_exits_zero() {
    let sandbox = Sandbox::new();
    let mut limited = sandbox.command("/bin/sh");
    limited
        .args(["-c", r#"ulimit -f 0; exec "$0""#])
        .arg(sandbox.stranded_hook().get_program())
        .env("PATH", "");
    assert!(outage_notice(&sandbox.prompt_through(&mut limited, "hello")).contains("not recorded"));
    assert_eq!(sandbox.spooled(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_whose_writes_fail_answers_queries_and_catches_up_later() {
    let sandbox = Sandbox::new();
    sandbox.hook(sandbox.prompt_event("s1", "before"));
    let pid = sandbox.start_daemon();
    shell(&sandbox, &format!("prlimit --pid {pid} --fsize=0:"));
    assert!(outage_notice(&sandbox.hook(sandbox.prompt_event("s1", "a"))).contains("kept for later"));
    assert_eq!(sandbox.hook(sandbox.prompt_event("s1", "b")), Value::Null);
    assert_eq!((sandbox.stored_events(), sandbox.spooled()), (1, 2));

    shell(&sandbox, &format!("prlimit --pid {pid} --fsize=unlimited:"));
    assert_eq!((sandbox.stored_events(), sandbox.start_daemon()), (3, pid));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "mounts a small disk, which needs user namespaces"]
fn a_full_disk_is_reported_once_and_recovered_from() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "event.json",
        serde_json::json!({"hook_event_name": "Stop", "session_id": "s1", "cwd": sandbox.project})
            .to_string(),
    );
    let script = r#"
        mkdir "$HOME/.orchd"; mount -t tmpfs -o size=2m,mode=700 tmpfs "$HOME/.orchd"
        trap 'orchd stop >/dev/null' EXIT
        orch-hook <event.json
        cat /dev/zero >"$HOME/.orchd/filler" 2>/dev/null || true
        orch-hook <event.json; orch-hook <event.json
        orchd stop >/dev/null 2>&1; orch-hook <event.json
        rm "$HOME/.orchd/filler"
        orch-hook <event.json
        orchd call daemon.check"#;
    let output = stdout_of(sandbox.command("unshare").args(["-Urm", "sh", "-ec", script]).output().unwrap());
    let printed: Vec<Value> =
        serde_json::Deserializer::from_str(&output).into_iter().map(Result::unwrap).collect();
    let [notice, health] = &printed[..] else { panic!("{output}") };
    assert!(outage_notice(notice).contains("full"), "{notice}");
    assert_eq!(health["faults"], serde_json::json!([]));
    assert!(health["events"].as_u64() >= Some(2), "{health}");
}
