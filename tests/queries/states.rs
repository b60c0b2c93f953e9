//! What the API says of agents, handoffs and sessions is what is so now.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{assert_holds, column};
use crate::conversation::player::{Player, api_key, stored_text};
use crate::sandbox::Sandbox;

fn execution(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.call("execution.get", json!({"id": id}))
}

#[test]
fn a_pending_handoff_names_the_agent_that_has_it_or_failed_with_it() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let explorer = player.spawn("Explore", "look");
    player.finish(&explorer, "There are two callers.");
    let tester = player.spawn("test-generator", "cover");
    player.finish(&tester, "STATUS: DONE\nTwelve tests pass.");
    let routed = || execution(&sandbox, &tester.id)["sent"][0].take();
    assert_eq!((&routed()["to"], &routed()["recipient"]), (&json!("security-auditor"), &Value::Null));
    let other = player.spawn("Plan", "plan [orchd-reports: none]");
    player.finish(&other, "Start with the cart.");

    // The host confirms a foreground call only when it ends.
    let auditor = player.request("security-auditor", "audit");
    player.agent_event("SubagentStart", &auditor, json!({}));
    let recipient =
        |status: &str| json!({"execution_id": execution(&sandbox, &auditor.id)["id"], "status": status});
    assert_eq!((&routed()["status"], &routed()["recipient"]), (&json!("pending"), &recipient("running")));

    let error = format!("API Error: 500\n  at first\n{}  at last", "  at a frame\n".repeat(200));
    player.call_event("PostToolUseFailure", &auditor, json!({"error": error}));
    let listed = sandbox.call("handoff.list", json!({}))["handoffs"].take();
    let last = listed.as_array().unwrap().iter().find(|handoff| handoff["id"] == routed()["id"]).unwrap();
    assert_eq!((&last["recipient"], &last["from_status"]), (&recipient("failed"), &json!("completed")));
    let detail = execution(&sandbox, &auditor.id);
    assert_eq!(detail["error"], error);
    assert_eq!(column(&detail["received"], "from"), ["test-generator", "Plan"]);
    assert_eq!(column(&execution(&sandbox, &tester.id)["received"], "from"), ["Explore"]);
}

#[test]
fn a_resumed_agent_has_its_message_and_a_time_that_leaves_out_the_pause() {
    let sandbox = Sandbox::new();
    let player = Player::new(&sandbox);
    let tester = player.spawn("test-generator", "cover");
    player.finish(&tester, "STATUS: DONE\nTwo tests are red.");
    let message = json!({"to": tester.agent_id(), "message": format!("Again, with {}", api_key())});
    player.use_tool(None, "SendMessage", message, "PostToolUse", json!({}));
    assert_eq!(execution(&sandbox, &tester.id)["periods"].as_array().unwrap().len(), 1);

    player.agent_event("SubagentStart", &tester, json!({}));
    let working = execution(&sandbox, &tester.id);
    assert_holds(working["messages"][0]["text"].as_str().unwrap(), &["Again, with", "[redacted]"]);
    assert_eq!(
        working["periods"][1],
        json!({"started_at": working["messages"][0]["time"], "ended_at": null})
    );
    assert_eq!(working["duration_ms"], Value::Null);
    assert!(!stored_text(&sandbox).contains(&api_key()));

    player.finish(&tester, "STATUS: DONE\nAll tests are green.");
    let done = execution(&sandbox, &tester.id);
    let length = |period: &Value| {
        let time = |field: &str| period[field].as_str().unwrap().parse::<Timestamp>().unwrap();
        time("ended_at").duration_since(time("started_at")).as_millis() as u64
    };
    assert_eq!(done["duration_ms"], length(&done["periods"][0]) + length(&done["periods"][1]));
}

#[test]
fn only_the_write_that_got_the_warning_was_warned() {
    let sandbox = Sandbox::new();
    sandbox.configure("[guard]\nwhen = \"always\"\n");
    let player = Player::new(&sandbox);
    let answers = ["a.rs", "b.rs", "c.rs"].map(|path| !player.write(None, path).is_null());
    let writes = player.session()["direct_writes"].take();
    assert_eq!(answers, [true, false, false]);
    assert_eq!([0, 1, 2].map(|index| writes[index]["warned"].clone()), answers);
}

#[test]
fn a_session_ends_with_its_host_even_with_no_agent_at_work() {
    let sandbox = Sandbox::new();
    let mut hosts = ["listed", "opened"].map(|id| {
        let host = sandbox.command("sleep").arg("90").spawn().unwrap();
        Player::hosted_by(&sandbox, id, host.id()).start("startup");
        host
    });
    let open = || sandbox.call("session.list", json!({"states": ["open"]}))["total"].take();
    assert_eq!(open(), 2);
    for host in &mut hosts {
        host.kill().unwrap();
        host.wait().unwrap();
    }
    let session = sandbox.session("opened");
    assert_eq!(session["ended_at"], session["last_event_at"]);
    assert_eq!(open(), 0);
}
