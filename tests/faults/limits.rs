//! Input at and past the limits of docs/limits.md.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{HOOK, Sandbox, answer_of, eventually, feed};
use crate::transport::support::{Lines, STATUS, outage_notice, request};

/// A hook that has 512 MiB for its data, as has the daemon that it starts.
fn capped_hook(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.command("sh");
    command.args(["-c", r#"ulimit -d 524288; exec "$0""#, HOOK]);
    command
}

fn with_capped_daemon() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.prompt_through(&mut capped_hook(&sandbox), "hello");
    sandbox
}

#[test]
fn a_twenty_megabyte_file_write_is_recorded() {
    let sandbox = with_capped_daemon();
    let file = json!({"file_path": sandbox.project.join("big.txt"), "content": "CONTENT"});
    let event = json!({
        "hook_event_name": "PostToolUse", "session_id": "s1", "cwd": sandbox.project,
        "tool_name": "Write", "tool_use_id": "t1", "tool_input": file, "tool_response": file,
    });
    let payload = event.to_string().replace("CONTENT", &"x".repeat(20 << 20));
    answer_of(feed(&mut capped_hook(&sandbox), payload.as_bytes()));
    assert_eq!((sandbox.stored_events(), sandbox.hook_failures()), (2, vec![]));
}

#[test]
fn an_endless_payload_is_refused() {
    let sandbox = Sandbox::new();
    let output = capped_hook(&sandbox).stdin(File::open("/dev/zero").unwrap()).output().unwrap();
    assert_eq!(answer_of(output), Value::Null);
    assert_eq!(sandbox.hook_failures(), ["the payload is larger than 64 MiB"]);
}

#[test]
fn many_oversized_requests_at_once_are_refused() {
    let sandbox = with_capped_daemon();
    let (pid, oversized) = (sandbox.start_daemon(), vec![b'x'; 65 << 20]);
    std::thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| {
                let mut lines = Lines::to(&sandbox);
                lines.write(&oversized);
                assert_eq!(lines.receive().unwrap()["error"]["code"], -32007);
            });
        }
    });
    let (mut http, mut answer) = (Lines::to(&sandbox), String::new());
    http.write("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n");
    http.0.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
    assert_eq!(sandbox.start_daemon(), pid);
}

#[test]
fn deep_nesting_overflows_no_stack() {
    let sandbox = with_capped_daemon();
    let pid = sandbox.start_daemon();
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    let event = json!({
        "hook_event_name": "PreToolUse", "session_id": "s1", "cwd": sandbox.project,
        "tool_name": "Agent", "tool_use_id": "t1", "tool_input": {"prompt": "Go.", "extra": "DEEP"},
    });
    let payload = event.to_string().replace("\"DEEP\"", &deep);
    assert_eq!(answer_of(feed(&mut capped_hook(&sandbox), payload.as_bytes())), Value::Null);

    let mut lines = Lines::to(&sandbox);
    let listing = request("session.list", json!({"extra": "DEEP"})).replace("\"DEEP\"", &deep);
    assert_eq!(lines.ask(listing)["error"]["code"], -32602);
    assert_eq!(lines.ask(&deep)[0]["error"]["code"], -32600);
    assert_eq!((sandbox.start_daemon(), sandbox.spooled()), (pid, 0));
}

#[test]
fn a_batch_has_at_most_a_thousand_requests() {
    let sandbox = with_capped_daemon();
    let mut lines = Lines::to(&sandbox);
    let mut batch = |size| lines.ask(format!("[{}]", vec![STATUS; size].join(",")));
    assert_eq!(batch(1000).as_array().unwrap().len(), 1000);
    assert_eq!(batch(1001)["error"]["code"], -32010);
}

#[test]
fn past_the_limit_on_connections_events_wait_in_the_spool() {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, setrlimit};
    let (soft, hard) = getrlimit(RLIMIT_NOFILE).unwrap();
    setrlimit(RLIMIT_NOFILE, soft.max(4096).min(hard), hard).unwrap();

    let sandbox = with_capped_daemon();
    let admitted = || Some(Lines::to(&sandbox)).take_if(|lines| lines.ask(STATUS)["result"].is_object());
    let held: Vec<_> = (0..512).map(|_| eventually("a free place", admitted)).collect();
    assert_eq!(Lines::to(&sandbox).receive().unwrap()["error"]["code"], -32009);
    assert!(outage_notice(&sandbox.hook(sandbox.prompt_event("s1", "waits"))).contains("512 connections"));

    drop(held);
    eventually("a free place", admitted);
    assert_eq!(sandbox.stored_events(), 2);
}

#[test]
fn a_full_spool_takes_no_more() {
    for (files, bytes) in [(10_000, 0), (1, 256 << 20)] {
        let sandbox = Sandbox::new();
        std::fs::create_dir_all(sandbox.orchd_home().spool()).unwrap();
        for number in 0..files {
            File::create(sandbox.orchd_home().spool().join(format!("{number}.json")))
                .unwrap()
                .set_len(bytes)
                .unwrap();
        }
        let answer = sandbox.prompt_through(&mut sandbox.stranded_hook(), "dropped");
        assert!(outage_notice(&answer).contains("it is full"), "{answer}");
        assert_eq!(sandbox.spooled(), files);
    }
}

fn pipeline(name: &str, prompt: &str) -> String {
    format!("name: {name}\nsteps:\n  - id: work\n    agent: generalist\n    prompt: {}\n", json!(prompt))
}

#[test]
fn oversized_and_explosive_pipeline_files_are_refused() {
    let sandbox = with_capped_daemon();
    let pid = sandbox.start_daemon();
    let sound = pipeline("big", "Work.");
    let mut bomb = format!("{sound}    output:\n      a0: &a0 [x]\n");
    for level in 1..=10 {
        let aliases = vec![format!("*a{}", level - 1); 10].join(", ");
        bomb += &format!("      a{level}: &a{level} [{aliases}]\n");
    }
    for (text, reason) in [
        (format!("{sound}#{}\n", "x".repeat(256 << 10)), "256 KiB"),
        (pipeline("big", &"x".repeat((64 << 10) + 1)), "64 KiB"),
        (bomb, "too large"),
    ] {
        let path = sandbox.write(".claude/orchd/pipelines/big.yaml", text);
        let checked = sandbox.call("pipeline.check", json!({"cwd": sandbox.project, "path": path}));
        assert_eq!(checked["pipelines"], json!([]), "{reason}");
        assert!(checked["problems"][0]["message"].as_str().unwrap().contains(reason), "{reason}: {checked}");
        assert_eq!(sandbox.start_daemon(), pid);
    }
}

#[test]
fn pipelines_past_two_hundred_are_left_out() {
    let sandbox = with_capped_daemon();
    let pid = sandbox.start_daemon();
    for name in (0..201).map(|number| format!("p{number}")) {
        sandbox.write(format!(".claude/orchd/pipelines/{name}.yaml"), pipeline(&name, "Work."));
    }
    let listing = sandbox.call("pipeline.list", json!({"cwd": sandbox.project}));
    let loaded = listing["pipelines"].as_array().unwrap().iter().filter(|entry| entry["source"] == "project");
    assert_eq!(loaded.count(), 200);
    assert_eq!(listing["problems"][0]["message"], "holds more than 200 pipelines; the rest are left out");
    assert_eq!(sandbox.start_daemon(), pid);
}

#[test]
fn a_runaway_template_fails_its_step() {
    let sandbox = with_capped_daemon();
    let pid = sandbox.start_daemon();
    let doubling = format!("{{% set s = 'x' %}}{}{{{{ s }}}}", "{% set s = s ~ s %}".repeat(40));
    let loops = |body| "{% for _ in range(9999) %}".repeat(3) + body + &"{% endfor %}".repeat(3);
    for (name, template, reason) in [
        ("silent", loops(""), "fuel"),
        ("loud", loops("{{ task }}"), "fuel"),
        ("doubled", doubling, "fuel"),
        ("repeated", r#"{{ "x" * 999999999 }}"#.into(), "cannot be rendered"),
    ] {
        sandbox.write(format!(".claude/orchd/pipelines/{name}.yaml"), pipeline(name, &template));
        let (task, driver) = ("x".repeat(10_000), json!({"session": name}));
        sandbox.hook(sandbox.prompt_event(name, "hello"));
        let start = json!({"cwd": sandbox.project, "pipeline": name, "task": task, "driver": driver});
        let step = &sandbox.call("run.start", start)["steps"][0];
        assert_eq!(step["status"], "failed", "{step}");
        assert!(step["attempts"][0].to_string().contains(reason), "{step}");
        assert_eq!(sandbox.start_daemon(), pid);
    }
}
