//! What `orchd ui` serves, and to whom.

mod actions;
mod run_files;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::{Running, assert_holds, http};
use crate::check::assert_lacks;
use crate::sandbox::{ORCHD, Sandbox, eventually};

/// One of the dashboard's addresses, used as its page would.
pub(super) struct Page {
    address: String,
}

impl Page {
    /// Starts a dashboard at a terminal, and returns it with its acting address.
    pub(super) fn acting(command: &mut Command) -> (Running, Self) {
        let ui = Running::start(command.arg("--allow-actions").stdin(terminal()));
        let address = ui.line_with("Dashboard with actions: ").replace("Dashboard with actions: ", "");
        (ui, Self { address })
    }

    fn origin(&self) -> &str {
        self.address.trim_end_matches('/').rsplit_once('/').unwrap().0
    }

    fn post_with(&self, path: &str, body: &Value, headers: &[(&str, &str)]) -> (u16, String) {
        let mut request = http().post(format!("{}{path}", self.address));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let mut response = request.send_json(body).unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    fn post(&self, path: &str, body: &Value) -> (u16, String) {
        self.post_with(path, body, &[("origin", self.origin()), ("sec-fetch-site", "same-origin")])
    }

    #[track_caller]
    pub(super) fn ask(&self, path: &str, body: Value) -> Value {
        let (status, text) = self.post(path, &body);
        assert_eq!(status, 200, "{path}: {text}");
        serde_json::from_str(&text).unwrap()
    }

    /// The first of its events.
    fn state(&self) -> Value {
        let events = http().get(format!("{}events", self.address)).call().unwrap().into_body().into_reader();
        let line = BufReader::new(events).lines().next().unwrap().unwrap();
        serde_json::from_str(line.strip_prefix("data:").unwrap()).unwrap()
    }
}

fn terminal() -> File {
    File::options().read(true).write(true).open("/dev/ptmx").unwrap()
}

/// Runs a pipeline of these steps as far as it goes, and returns the run.
fn run_job(sandbox: &Sandbox, steps: &str, flags: &[&str]) -> Value {
    sandbox.write(".claude/orchd/pipelines/job.yaml", format!("name: job\nsteps:\n{steps}"));
    let output = sandbox.try_orchd(&[&["run", "job", "Add a cart", "--json"], flags].concat());
    let result: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    sandbox.call("run.get", json!({"run_id": result["run_id"]}))
}

/// Waits until the run has this status and no worker.
#[track_caller]
fn await_rest(sandbox: &Sandbox, run: &Value, status: &str) -> Value {
    eventually(status, || {
        let run = sandbox.call("run.get", json!({"run_id": run["run_id"]}));
        (run["status"] == status && run["driver"].is_null()).then_some(run)
    })
}

/// What a page sends to answer the first question of the run as it showed it.
pub(super) fn answer_to(run: &Value) -> Value {
    let step = run["steps"].as_array().unwrap().iter().find(|step| step["question"].is_string()).unwrap();
    json!({"run_id": run["run_id"], "step": step["id"], "question_id": step["question_id"]})
}

fn status(url: &str) -> u16 {
    http().get(url).call().unwrap().status().as_u16()
}

#[test]
fn every_path_needs_the_token_and_a_loopback_name() {
    let sandbox = Sandbox::new();
    let ui = Running::start(sandbox.command(ORCHD).arg("ui"));
    let address = ui.address();
    let (origin, token) = address.trim_end_matches('/').rsplit_once('/').unwrap();
    assert!(origin.starts_with("http://127.0.0.1:"), "{origin}");

    for path in ["", "app.js", "events"] {
        assert_eq!(status(&format!("{address}{path}")), 200, "{path}");
        for wrong in
            ["", &format!("/{}", &token[1..]), &format!("/{token}0"), &format!("/{}", "0".repeat(32))]
        {
            assert_eq!(status(&format!("{origin}{wrong}/{path}")), 403, "{wrong}/{path}");
        }
    }
    assert_eq!(http().post(format!("{origin}/rpc/session.list")).send_json(json!({})).unwrap().status(), 403);
    assert_eq!(status(address.trim_end_matches('/')), 303);
    for (host, expected) in
        [("localhost:8080", 200), ("example.test", 403), ("localhost.example.test:80", 403)]
    {
        assert_eq!(http().get(&address).header("host", host).call().unwrap().status(), expected, "{host}");
    }
    for path in ["../package.json", "package.json", "views"] {
        assert_eq!(status(&format!("{address}{path}")), 404, "{path}");
    }

    let page = http().get(&address).call().unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert_holds(policy, &["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"]);
    let other = Running::start(sandbox.command(ORCHD).arg("ui"));
    assert!(!other.address().contains(token));
}

#[test]
fn it_passes_on_only_methods_that_read() {
    let sandbox = Sandbox::new();
    let ui = Running::start(sandbox.command(ORCHD).arg("ui"));
    let address = ui.address();
    sandbox.hook(json!({"hook_event_name": "SessionStart"}));
    let call = |method: &str| {
        http().post(format!("{address}rpc/{method}")).send_json(json!({"session_id": "s1"})).unwrap()
    };

    for method in ["data.forget", "daemon.stop", "session.update", "hook.event", "config.get", "run.approve"]
    {
        assert_eq!(call(method).status(), 403, "{method}");
    }
    assert_eq!(call("session.get").body_mut().read_json::<Value>().unwrap()["session_id"], "s1");

    sandbox.orchd(&["stop"]);
    assert_eq!(call("session.get").status(), 503, "the page must not start the daemon again");
}

#[test]
fn a_port_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert_holds(&Sandbox::new().orchd_error(&["ui", "--port", &port]), &[&port, "--port"]);
}

#[test]
fn only_the_acting_address_acts_and_only_for_its_own_page() {
    let sandbox = Sandbox::new();
    let run = run_job(&sandbox, "  - {id: ask, approval: Ship?}\n", &[]);
    let (ui, acting) = Page::acting(sandbox.command(ORCHD).arg("ui"));
    let reading = Page { address: ui.address() };
    assert_eq!([&reading.state()["can_act"], &acting.state()["can_act"]], [false, true]);

    let answer = answer_to(&run);
    for verb in ["approve", "reject", "resume", "cancel"] {
        let (status, text) = reading.post(&format!("act/{verb}"), &answer);
        assert_eq!(status, 403, "{verb}");
        assert_holds(&text, &["--allow-actions"]);
    }
    for page in [&reading, &acting] {
        assert_eq!(page.post("rpc/run.approve", &answer).0, 403);
    }
    for headers in [
        &[][..],
        &[("origin", "null")],
        &[("origin", "http://example.test")],
        &[("origin", "http://127.0.0.1:1")],
        &[("origin", acting.origin()), ("sec-fetch-site", "same-site")],
        &[("origin", "http://example.test"), ("host", "example.test")],
    ] {
        assert_eq!(acting.post_with("act/approve", &answer, headers).0, 403, "{headers:?}");
    }
    assert_eq!(status(&format!("{}act/approve", acting.address)), 405);
    await_rest(&sandbox, &run, "waiting");

    let token = acting.address.trim_end_matches('/').rsplit('/').next().unwrap();
    let mut page = http().get(&reading.address).call().unwrap();
    let redirect = http().get(reading.address.trim_end_matches('/')).call().unwrap();
    let body = page.body_mut().read_to_string().unwrap();
    assert_lacks(&format!("{body}{:?}{:?}{}", page.headers(), redirect.headers(), reading.state()), &[token]);

    // Through a tunnel, the page has another port.
    let tunnelled = [("origin", "http://localhost:8080"), ("host", "localhost:8080")];
    assert_eq!(acting.post_with("act/approve", &answer, &tunnelled).0, 200);
    await_rest(&sandbox, &run, "completed");
}

#[test]
fn without_a_terminal_there_is_no_acting_address() {
    let sandbox = Sandbox::new();
    assert_holds(&sandbox.orchd_error(&["ui", "--allow-actions"]), &["needs a terminal", "a person"]);
}

#[test]
fn the_browser_that_it_opens_may_act_if_a_person_is_there_and_its_link_works_once() {
    let sandbox = Sandbox::new();
    let opened = sandbox.root.join("opened");
    for opener in ["xdg-open", "open"] {
        sandbox.install_script(opener, &format!("echo \"$1\" > '{}'", opened.display()));
    }
    for has_input in [true, false] {
        let mut command = sandbox.command(ORCHD);
        command.arg("ui").stdout(terminal());
        if has_input {
            command.stdin(terminal());
        }
        let _ui = Running { child: command.spawn().unwrap(), printed: Default::default() };
        let link = eventually("the browser", || {
            fs::read_to_string(&opened).ok().filter(|link| link.ends_with('\n'))
        });
        fs::remove_file(&opened).unwrap();

        let redirect = http().get(link.trim()).call().unwrap();
        let (origin, _) = link.rsplit_once('/').unwrap();
        let page = Page { address: format!("{origin}{}", redirect.headers()["location"].to_str().unwrap()) };
        assert_eq!(page.state()["can_act"], has_input);
        assert_eq!(status(link.trim()), 403);
    }
}

#[test]
fn a_daemon_that_does_not_answer_is_hung_and_not_live() {
    let sandbox = Sandbox::new();
    let ui = Running::start(sandbox.command(ORCHD).arg("ui"));
    let page = Page { address: ui.address() };
    let await_link = |link: &str| eventually(link, || (page.state()["link"] == link).then_some(()));
    let daemon = Pid::from_raw(sandbox.call("daemon.status", json!({}))["pid"].as_i64().unwrap() as i32);
    await_link("live");

    kill(daemon, Signal::SIGSTOP).unwrap();
    await_link("hung");
    let refused = page.post("rpc/inbox.list", &json!({})).0;
    kill(daemon, Signal::SIGCONT).unwrap();
    assert_eq!(refused, 503);
    await_link("live");
    sandbox.orchd(&["stop"]);
    await_link("stopped");
}
