//! The final state is the same for every order of events that the host can produce, with duplicates.

use std::cell::{Cell, RefCell};

use orchd_client::Connection;
use orchd_proto::home::Home;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

#[derive(Debug, Clone, Copy)]
enum Life {
    Foreground,
    Background,
    FailsInForeground,
    FailsInBackground,
    Denied,
    Teammate,
    Resumed,
    WaitsForChild,
}

/// An event, and the earlier events of its own life that must come first.
type Happening = (Value, Vec<usize>);

/// Every agent has one type, so that only the ids tell them apart.
fn happenings(life: Life, name: &str) -> Vec<Happening> {
    let child = format!("{name}-child");
    let call = |event: &str, of: &str, key: &str, value: Value| {
        let input = json!({"subagent_type": "test-generator", "prompt": format!("task {of}"), "name": matches!(life, Life::Teammate).then_some(of)});
        json!({"hook_event_name": event, "tool_name": "Agent", "tool_use_id": format!("call-{of}"), "tool_input": input, "agent_id": (of == child).then_some(name), key: value})
    };
    let own = |event: &str, of: &str, mut payload: Value| {
        (payload["hook_event_name"], payload["agent_id"]) = (json!(event), json!(of));
        payload["agent_type"] = json!(if matches!(life, Life::Teammate) { of } else { "test-generator" });
        payload
    };
    let pre = |of| call("PreToolUse", of, "tool_response", Value::Null);
    let post = |of, status: &str| {
        let content = (status == "completed").then(|| json!([{"text": format!("Report {of}.")}]));
        call("PostToolUse", of, "tool_response", json!({"status": status, "agentId": of, "content": content}))
    };
    let start = |of| own("SubagentStart", of, json!({}));
    let stop = |of, report: &str, running: &[&str]| {
        let tasks: Vec<_> = running.iter().map(|id| json!({"id": id, "type": "subagent"})).collect();
        own(
            "SubagentStop",
            of,
            json!({"last_assistant_message": format!("{report} {of}."), "background_tasks": tasks}),
        )
    };
    let write = own(
        "PostToolUse",
        name,
        json!({"tool_name": "Write", "tool_input": {"file_path": format!("{name}.rs")}}),
    );
    let error = own("StopFailure", name, json!({"error": "overloaded"}));
    let message = |to: &str| json!({"hook_event_name": "PreToolUse", "tool_name": "SendMessage", "tool_use_id": format!("message-{name}"), "tool_input": {"to": to, "message": format!("Sent {name}.")}});
    let notified = |status: &str, tokens: u32| {
        let prompt = format!(
            "<task-notification><task-id>{name}</task-id><status>{status}</status><subagent_tokens>{tokens}</subagent_tokens></task-notification>"
        );
        json!({"hook_event_name": "UserPromptSubmit", "prompt": prompt})
    };

    let launched = |status| vec![(pre(name), vec![]), (start(name), vec![0]), (post(name, status), vec![0])];
    let started = vec![(pre(name), vec![]), (start(name), vec![0])];
    let (opening, rest) = match life {
        Life::Foreground => (
            started,
            vec![(write, vec![1]), (stop(name, "Report", &[]), vec![2]), (post(name, "completed"), vec![3])],
        ),
        Life::FailsInForeground => (
            started,
            vec![(error, vec![1]), (call("PostToolUseFailure", name, "error", json!("overloaded")), vec![2])],
        ),
        Life::Denied => (
            vec![(pre(name), vec![])],
            vec![(call("PermissionDenied", name, "reason", json!("no")), vec![0])],
        ),
        Life::Background => (
            launched("async_launched"),
            vec![
                (write, vec![1]),
                (stop(name, "Report", &[name]), vec![3]),
                (notified("completed", 5), vec![2, 4]),
            ],
        ),
        Life::FailsInBackground => {
            (launched("async_launched"), vec![(error, vec![1]), (notified("failed", 5), vec![2, 3])])
        }
        Life::Teammate => (
            launched("teammate_spawned"),
            vec![
                (own("PreToolUse", name, message("team-lead")), vec![1]),
                (stop(name, "Idle", &[]), vec![3]),
            ],
        ),
        Life::Resumed => {
            let again = vec![
                (message(name), vec![2, 3]),
                (start(name), vec![4]),
                (stop(name, "Second", &[name]), vec![5]),
                (notified("completed", 9), vec![6]),
            ];
            (launched("async_launched"), [vec![(stop(name, "First", &[name]), vec![1])], again].concat())
        }
        Life::WaitsForChild => {
            let of_child = vec![
                (pre(&child), vec![1]),
                (start(&child), vec![3]),
                (post(&child, "async_launched"), vec![3]),
                (stop(&child, "Report", &[&child]), vec![4]),
            ];
            let of_parent = vec![
                (stop(name, "Waiting", &[name, &child]), vec![5]),
                (start(name), vec![6, 7]),
                (stop(name, "Report", &[name]), vec![8]),
            ];
            (launched("async_launched"), [of_child, of_parent].concat())
        }
    };
    [opening, rest].concat()
}

/// Each choice sends an event that may come next, or with `true` repeats one that was sent.
/// Once the choices run out, the rest follows in order.
fn shuffled(lives: &[Life], choices: &[(bool, Index)]) -> Vec<Value> {
    let all: Vec<_> =
        lives.iter().enumerate().map(|(index, &life)| happenings(life, &format!("agent{index}"))).collect();
    let (mut sent, mut choices) = (Vec::<(usize, usize)>::new(), choices.iter());
    loop {
        let may_come = |&(life, at): &(usize, usize)| {
            !sent.contains(&(life, at)) && all[life][at].1.iter().all(|&need| sent.contains(&(life, need)))
        };
        let open: Vec<_> = all
            .iter()
            .enumerate()
            .flat_map(|(life, events)| (0..events.len()).map(move |at| (life, at)))
            .filter(may_come)
            .collect();
        sent.push(match choices.next() {
            Some((repeats, index)) if (*repeats && !sent.is_empty()) || open.is_empty() => *index.get(&sent),
            Some((_, index)) => *index.get(&open),
            None if open.is_empty() => {
                return sent.into_iter().map(|(life, at)| all[life][at].0.clone()).collect();
            }
            None => open[0],
        });
    }
}

#[test]
fn every_order_gives_the_same_state() {
    let sandbox = Sandbox::new();
    // Which reports are the latest at a spawn is the one thing that the order is meant to decide.
    sandbox.configure("[handoffs]\nrecent = \"off\"\n");
    sandbox.call("daemon.status", json!({}));
    let connection = RefCell::new(Connection::existing(&Home::at(sandbox.state())).unwrap().unwrap());
    let call = |method, params| connection.borrow_mut().call_raw(method, params).unwrap();
    let sessions = Cell::new(0);
    let final_state = |events: Vec<Value>| {
        let session_id = format!("s{}", sessions.replace(sessions.get() + 1));
        for (index, mut payload) in events.into_iter().enumerate() {
            (payload["session_id"], payload["cwd"]) = (json!(session_id), json!(sandbox.project));
            let time_us = jiff::Timestamp::now().as_microsecond();
            call(
                "hook.event",
                json!({"envelope": {"version": 1, "id": format!("{session_id}-{index}"), "time_us": time_us, "payload": payload}}),
            );
        }
        let [session, handoffs, decisions] = ["session.get", "handoff.list", "decision.list"]
            .map(|method| call(method, json!({"session_id": session_id})));
        let executions = session["executions"].as_array().unwrap();
        let task_of = |id: &Value| {
            executions.iter().find(|execution| execution["id"] == *id).map(|execution| &execution["task"])
        };
        let of_execution = |it: &Value| {
            json!([
                it["task"],
                it["status"],
                it["summary"],
                it["tokens"],
                it["files_changed"],
                task_of(&it["parent"])
            ])
        };
        let of_handoff = |it: &Value| json!([task_of(&it["from_execution"]), it["to"], it["status"]]);
        let of_decision =
            |it: &Value| json!([it["task"], it["summary"], it["quality_score"], it["downstream_agents"]]);
        let facts = executions.iter().map(of_execution);
        let facts = facts.chain(handoffs["handoffs"].as_array().unwrap().iter().map(of_handoff));
        let facts = facts.chain(decisions["decisions"].as_array().unwrap().iter().map(of_decision));
        let mut facts: Vec<_> = facts
            .chain([session["orchestration_compliance"]["total_task_calls"].clone()])
            .map(|fact| fact.to_string())
            .collect();
        facts.sort();
        facts
    };

    use Life::*;
    let lives = select(
        &[
            Foreground,
            Background,
            FailsInForeground,
            FailsInBackground,
            Denied,
            Teammate,
            Resumed,
            WaitsForChild,
        ][..],
    );
    let cases = (
        prop::collection::vec(lives, 1..5),
        prop::collection::vec((prop::bool::weighted(0.25), any::<Index>()), 40),
    );
    let config = Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    };
    let outcome =
        TestRunner::new(Config { cases: config.cases / 4, ..config }).run(&cases, |(lives, choices)| {
            let events = shuffled(&lives, &choices);
            let names: Vec<_> = events
                .iter()
                .map(|event| {
                    format!("{} {} {}", event["hook_event_name"], event["agent_id"], event["tool_use_id"])
                })
                .collect();
            prop_assert_eq!(final_state(events), final_state(shuffled(&lives, &[])), "{:#?}", names);
            Ok(())
        });
    outcome.unwrap_or_else(|failure| panic!("{:.6000}", failure.to_string()));
}
