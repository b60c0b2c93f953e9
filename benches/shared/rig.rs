//! A project with agent files and a private daemon, and the events that the benchmark sends it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use orchd_client::Connection;
use orchd_proto::home::Home;
use orchd_proto::rpc::{DaemonCheck, DaemonStatus};
use serde_json::{Value, json};

use crate::samples::time_process;
use crate::sandbox::{HOOK, Sandbox};

const SPAWNS_IN_A_SESSION: usize = 20;

pub struct Rig {
    pub sandbox: Sandbox,
    agents: usize,
    /// Makes each event distinct.
    serial: AtomicUsize,
    spawns: AtomicUsize,
    sent: AtomicUsize,
}

impl Rig {
    pub fn new(agents: usize) -> Self {
        let [serial, spawns, sent] = [0; 3].map(AtomicUsize::new);
        let rig = Self { sandbox: Sandbox::new(), agents, serial, spawns, sent };
        for agent in 0..agents {
            rig.write_agent(agent);
        }
        rig.sandbox.call("daemon.status", json!({}));
        rig
    }

    /// About 6 KB, from a vocabulary in which a few words are common and most are rare.
    pub fn write_agent(&self, agent: usize) {
        let mut random = fastrand::Rng::with_seed(agent as u64);
        let mut words =
            |count| (0..count).map(|_| word(5000_f64.powf(random.f64()) as usize) + " ").collect::<String>();
        let description = format!("Specialist in {}. {}", speciality(agent), words(20));
        let sections: String = (0..6).map(|_| format!("## {}\n\n{}\n\n", words(2), words(140))).collect();
        self.sandbox.agent(&format!("agent-{agent}"), &description, &sections);
    }

    pub fn connect(&self) -> Connection {
        let mut connection = Connection::existing(&Home::at(self.sandbox.state())).unwrap().unwrap();
        connection.set_timeout(None);
        connection
    }

    pub fn pid(&self) -> u32 {
        self.connect().call(&DaemonStatus {}).unwrap().pid
    }

    pub fn serial(&self) -> usize {
        self.serial.fetch_add(1, Relaxed)
    }

    /// Checks that every event was committed, and that none took the way through the spool.
    pub fn verify(&self) {
        let failures = orchd_client::failures::recent(&Home::at(self.sandbox.state()));
        assert!(failures.is_empty(), "{failures:?}");
        let health = self.connect().call(&DaemonCheck {}).unwrap();
        assert_eq!((health.events as usize, health.faults), (self.sent.load(Relaxed), vec![]));
    }

    /// The main agent is about to edit a source file.
    pub fn edit_event(&self, session: &str) -> Value {
        let serial = self.serial();
        let path = self.sandbox.project.join(format!("src/module_{serial}.rs"));
        let input = json!({"file_path": path, "old_string": "let a = 1;\n".repeat(10), "new_string": "let a = 2;\n".repeat(10)});
        self.event(
            session,
            "PreToolUse",
            json!({"tool_name": "Edit", "tool_use_id": format!("call-{serial}"), "tool_input": input}),
        )
    }

    /// Sends an event without a hook process, and returns the hook's output.
    pub fn send(&self, connection: &mut Connection, payload: Value) -> Value {
        self.sent.fetch_add(1, Relaxed);
        let time_us = jiff::Timestamp::now().as_microsecond();
        let id = format!("{time_us:013x}{:014x}", self.serial());
        let envelope = json!({"version": 1, "id": id, "time_us": time_us, "project_dir": self.sandbox.project, "payload": payload});
        connection.call_raw("hook.event", json!({"envelope": envelope})).unwrap()["output"].take()
    }

    /// Runs a subagent from its call to its report, in four events. `spawn` sends the first.
    pub fn subagent(
        &self,
        connection: &mut Connection,
        session: &str,
        agent: usize,
        report: &str,
        spawn: impl FnOnce(&mut Connection, Value) -> Value,
    ) {
        let serial = self.serial();
        let prompt = format!(
            "Work on the {} of the orders service, and report what changed in part {serial}.",
            speciality(agent)
        );
        let input = json!({"description": "One task", "prompt": prompt, "subagent_type": "general-purpose"});
        let mut call =
            json!({"tool_name": "Agent", "tool_use_id": format!("call-{serial}"), "tool_input": input});
        let mut answer = spawn(connection, self.event(session, "PreToolUse", call.clone()));
        call["tool_input"] = answer["hookSpecificOutput"]["updatedInput"].take();

        let mut life = json!({"agent_id": format!("a{serial}"), "agent_type": "general-purpose"});
        self.send(connection, self.event(session, "SubagentStart", life.clone()));
        life["last_assistant_message"] = json!(report);
        self.send(connection, self.event(session, "SubagentStop", life.clone()));
        call["tool_response"] = json!({"status": "completed", "agentId": life["agent_id"], "content": [{"type": "text", "text": report}], "totalTokens": 900});
        self.send(connection, self.event(session, "PostToolUse", call));
    }

    pub fn time_true(&self) -> Duration {
        let program = if cfg!(target_os = "linux") { "/bin/true" } else { "/usr/bin/true" };
        time_process(&mut self.sandbox.command(program), &self.edit_event("guard").to_string()).0
    }

    pub fn time_guard(&self) -> Duration {
        self.time_hook(&self.edit_event("guard")).0
    }

    /// Times the spawn of an agent that is found by rank, and for which a handoff waits. The session's
    /// earlier reports are listed in its brief.
    pub fn time_spawn(&self) -> Duration {
        let spawn = self.spawns.fetch_add(1, Relaxed);
        let (session, connection) = (format!("spawns-{}", spawn / SPAWNS_IN_A_SESSION), &mut self.connect());
        let [sender, receiver] = [2 * spawn, 2 * spawn + 1].map(|agent| agent % self.agents);
        let report =
            format!("Done.\n\nHANDOFF DECLARATION:\nTo: agent-{receiver}\nReason: Part {spawn} is ready");
        self.subagent(connection, &session, sender, &report, |connection, event| {
            self.send(connection, event)
        });

        let mut time = Duration::ZERO;
        self.subagent(connection, &session, receiver, "Done.", |_, event| {
            let output;
            (time, output) = self.time_hook(&event);
            for part in ["## Agent Context", "## Handoffs", &format!("Part {spawn} is ready")] {
                assert!(output.contains(part), "the brief lacks {part}: {output}");
            }
            assert!(
                spawn.is_multiple_of(SPAWNS_IN_A_SESSION) || output.contains("orchd-reports"),
                "{output}"
            );
            serde_json::from_str(&output).unwrap()
        });
        time
    }

    fn time_hook(&self, payload: &Value) -> (Duration, String) {
        self.sent.fetch_add(1, Relaxed);
        let mut hook = self.sandbox.command(HOOK);
        hook.env("CLAUDE_PROJECT_DIR", &self.sandbox.project).env_remove("ORCHD_DEADLINE_MS");
        time_process(&mut hook, &payload.to_string())
    }

    fn event(&self, session: &str, name: &str, mut fields: Value) -> Value {
        fields["hook_event_name"] = json!(name);
        fields["session_id"] = json!(session);
        fields["cwd"] = json!(self.sandbox.project);
        fields["transcript_path"] =
            json!(self.sandbox.home.join(format!(".claude/projects/p/{session}.jsonl")));
        fields["permission_mode"] = json!("acceptEdits");
        fields
    }
}

/// Three words that only this agent's description has.
fn speciality(agent: usize) -> String {
    [0, 1, 2].map(|index| word(10_000 + 3 * agent + index)).join(" ")
}

/// A made-up word for each number.
fn word(number: usize) -> String {
    let syllable = |n: usize| [b"bdfgklmnprtv"[n % 12] as char, b"aiou"[n / 12 % 4] as char];
    [number, number / 48, number / 48 / 48].into_iter().flat_map(syllable).collect()
}
