//! Ways to reach, fake and disturb a sandbox's daemon.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::Pid;
use orchd_proto::home::{Home, open_lock};
use serde_json::{Value, json};

use crate::sandbox::{HOOK, Sandbox, answer_of, eventually, feed_at_once};

pub const STATUS: &str = r#"{"jsonrpc":"2.0","id":1,"method":"daemon.status"}"#;

impl Sandbox {
    pub fn orchd_home(&self) -> Home {
        let moved = self.env.iter().find(|(name, _)| name == "ORCHD_HOME");
        Home::at(moved.map_or_else(|| self.state(), |(_, dir)| dir.into()))
    }

    /// Starts the daemon if none runs, and returns its pid.
    pub fn start_daemon(&self) -> Pid {
        Pid::from_raw(self.call("daemon.status", json!({}))["pid"].as_i64().unwrap() as i32)
    }

    /// The process that listens on the socket, even if it is busy.
    pub fn listening_pid(&self) -> Option<Pid> {
        let stream = UnixStream::connect(self.orchd_home().socket()).ok()?;
        #[cfg(target_os = "linux")]
        let pid = getsockopt(&stream, sockopt::PeerCredentials).map(|peer| peer.pid());
        #[cfg(not(target_os = "linux"))]
        let pid = getsockopt(&stream, sockopt::LocalPeerPid);
        pid.ok().filter(|pid| *pid > 1).map(Pid::from_raw)
    }

    pub fn crash_daemon(&self) {
        kill(self.listening_pid().unwrap(), Signal::SIGKILL).unwrap();
        self.await_no_daemon();
    }

    /// Starts the daemon, and stops it with a signal. That takes hold some time after it was sent.
    pub fn freeze_daemon(&self) -> Pid {
        let pid = self.start_daemon();
        kill(pid, Signal::SIGSTOP).unwrap();
        eventually("the daemon to freeze", || {
            let state = self.command("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
            state.stdout.contains(&b'T').then_some(pid)
        })
    }

    pub fn await_no_daemon(&self) {
        eventually("the daemon's lock", || open_lock(&self.orchd_home().daemon_lock()).ok()?.try_lock().ok());
    }

    /// How many events the database holds. It must be sound.
    #[track_caller]
    pub fn stored_events(&self) -> u64 {
        let health = self.call("daemon.check", json!({}));
        assert_eq!(health["faults"], json!([]));
        health["events"].as_u64().unwrap()
    }

    pub fn spooled(&self) -> usize {
        orchd_client::spool::count(&self.orchd_home())
    }

    pub fn hook_failures(&self) -> Vec<String> {
        orchd_client::failures::recent(&self.orchd_home()).into_iter().map(|failure| failure.reason).collect()
    }

    pub fn daemon_log(&self) -> String {
        let files = fs::read_dir(self.orchd_home().logs()).unwrap();
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }

    /// The files in the state folder that hold `text`.
    pub fn state_files_with(&self, text: &str) -> Vec<PathBuf> {
        let home = self.orchd_home();
        let folders = [home.dir().to_owned(), home.logs(), home.spool()];
        let files = folders.into_iter().flat_map(fs::read_dir).flatten().map(|file| file.unwrap().path());
        files
            .filter(|file| fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text)))
            .collect()
    }

    /// The payload of a user's prompt.
    pub fn prompt_event(&self, session_id: &str, prompt: &str) -> Value {
        json!({"hook_event_name": "UserPromptSubmit", "session_id": session_id, "cwd": self.project, "prompt": prompt})
    }

    /// Runs a hook command, which must exit 0 and be quiet on standard error, and returns its answer.
    #[track_caller]
    pub fn prompt_through(&self, hook: &mut Command, prompt: &str) -> Value {
        let output = feed_at_once(hook, self.prompt_event("s1", prompt).to_string().as_bytes());
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        answer_of(output)
    }

    /// A hook with the deadline that users have.
    pub fn impatient_hook(&self) -> Command {
        let mut command = self.command(HOOK);
        command.env_remove("ORCHD_DEADLINE_MS");
        command
    }

    /// A hook that cannot find `orchd`.
    pub fn stranded_hook(&self) -> Command {
        let copy = self.root.join("orch-hook");
        if !copy.exists() {
            // In a process of its own, since a file that another thread's child holds open cannot be run.
            assert!(self.command("cp").arg(HOOK).arg(&copy).status().unwrap().success());
        }
        let mut command = self.command(copy);
        command.env("PATH", "");
        command
    }

    /// Puts a fake on the socket. It gets each connection after the first line, until it returns false.
    pub fn fake_daemon(&self, mut serve: impl FnMut(Value, Lines) -> bool + Send + 'static) -> FakeDaemon {
        let home = self.orchd_home();
        home.create().unwrap();
        let listener = UnixListener::bind(home.socket()).unwrap();
        thread::spawn(move || {
            for stream in listener.incoming() {
                let mut lines = Lines::over(stream.unwrap());
                if !lines.receive().is_some_and(|request| serve(request, lines)) {
                    return;
                }
            }
        });
        FakeDaemon(home.socket())
    }
}

pub struct FakeDaemon(PathBuf);

impl Drop for FakeDaemon {
    fn drop(&mut self) {
        // A connection without a request ends the thread.
        _ = UnixStream::connect(&self.0);
        _ = fs::remove_file(&self.0);
    }
}

/// One end of a connection that speaks in lines.
pub struct Lines(pub BufReader<UnixStream>);

impl Lines {
    pub fn to(sandbox: &Sandbox) -> Self {
        Self::over(UnixStream::connect(sandbox.orchd_home().socket()).unwrap())
    }

    fn over(stream: UnixStream) -> Self {
        _ = stream.set_read_timeout(Some(Duration::from_secs(90)));
        Self(BufReader::new(stream))
    }

    /// The other end may rightly close before it has read everything.
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        _ = self.0.get_mut().write_all(bytes.as_ref());
    }

    /// `None` once the connection has ended.
    pub fn receive(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok().filter(|read| *read > 0)?;
        Some(serde_json::from_str(&line).unwrap())
    }

    #[track_caller]
    pub fn ask(&mut self, line: impl AsRef<[u8]>) -> Value {
        self.write([line.as_ref(), b"\n"].concat());
        self.receive().expect("an answer")
    }
}

pub fn request(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
}

pub fn envelope(id: &str, time: jiff::Timestamp, payload: Value) -> Value {
    json!({"version": 1, "id": id, "time_us": time.as_microsecond(), "payload": payload})
}

/// A child that does not outlive a failed test.
pub struct Running(pub Child);

impl Running {
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    pub fn exits_cleanly(&mut self) -> bool {
        eventually("the process to exit", || self.0.try_wait().unwrap()).success()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Checks that `answer` only tells the user of an outage, and returns its text.
#[track_caller]
pub fn outage_notice(answer: &Value) -> &str {
    assert_eq!(answer.as_object().map(|members| members.len()), Some(1), "{answer}");
    let notice = answer["systemMessage"].as_str().unwrap();
    assert!(notice.contains("orchd doctor"), "{notice}");
    notice
}
