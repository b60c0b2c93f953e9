//! Every text that a model gets from orchd in one sample day, whole.
//!
//! After a change of wording, run this with `ORCHD_UPDATE_SNAPSHOTS=1`, and read the difference as each text's
//! recipient would.

use std::cell::RefCell;
use std::{env, fs};

use regex::Regex;
use serde_json::Value;

use super::player::{Call, Player, context};
use crate::sandbox::Sandbox;

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/day.txt");
const PIPELINE: &str = r#"
name: ship
steps:
  - {id: build, agent: generalist, prompt: "Build this: {{ task }}"}
  - id: review
    needs: [build]
    agent: code-quality-reviewer
    prompt: Review the change. Fail if it must not ship.
    on_failure: {redo: build, max: 2}
"#;

#[derive(Default)]
struct Diary(RefCell<String>);

impl Diary {
    fn note(&self, title: &str, text: &str) {
        let text = if text.is_empty() { "(nothing)" } else { text };
        self.0.borrow_mut().push_str(&format!("════ {title}\n\n{text}\n\n"));
    }

    fn heard(&self, occasion: &str, answer: &Value) {
        self.note(&format!("To the main agent, {occasion}"), context(answer));
    }

    fn works(&self, player: &Player, call: &Call, files: &[&str], report: &str) {
        self.note(&format!("To a new {} agent", call.agent_type()), call.prompt());
        files.iter().for_each(|file| _ = player.write(Some(call), file));
        self.note("To the main agent, with that agent's report", &player.finish(call, report));
    }
}

fn morning(diary: &Diary, player: &Player) {
    diary.heard("at the start", &player.start("startup"));
    let question = "How does the checkout flow work across the codebase?";
    diary.heard(&format!("on \"{question}\""), &player.prompt(question));
    let call = player.spawn("Explore", "Explain how checkout works. Name the files.");
    diary.works(player, &call, &[], "Checkout starts in src/cart.rs and charges in src/pay.rs.");
    diary.heard("on \"Add a wishlist\"", &player.prompt("Add a wishlist"));
    let call = player.spawn("Plan", "Plan a wishlist.");
    diary.works(player, &call, &[], "## Plan\n\n1. Add `Wishlist` to src/cart.rs.\n2. Test it.");
    let call = player.spawn("general-purpose", "Implement the plan.");
    diary.works(player, &call, &["src/cart.rs"], "Added `Wishlist`. It has no tests yet.");
    let call = player.spawn("general-purpose", "Write unit tests for it.");
    diary.works(player, &call, &["tests/wishlist.rs"], "Added 3 tests. `cargo test`: 41 passed.");
    let call = player.spawn("reviewer", "Review the change and its tests.");
    diary.works(player, &call, &[], "Changes requested: an item can be added twice.");
    let call = player.spawn("reviewer", "Review the diff. [orchd-reports: none]");
    diary.works(player, &call, &[], "Approved, with one remark on naming.");
    let call = player.request("general-purpose", "Fix it. [orchd-reports: planner]");
    diary.note("To the main agent, which named a report wrongly", call.refusal());
    let call = player.spawn("general-purpose", "Apply the feedback from the two code reviews.");
    diary.works(player, &call, &[], "Both points are dealt with.");
    diary.heard("as it edits a file itself", &player.write(None, "README.md"));
}

fn afternoon(diary: &Diary, player: &Player) {
    player.start("startup");
    let call = player.spawn("general-purpose", "Rename `total` in src/cart.rs.");
    diary.works(player, &call, &[], "Renamed it.");
    diary.heard("on /orch:run", &player.command("run", "ship a gift note"));
    diary.works(player, &player.spawn_step("build"), &[], "STATUS: DONE\nOrders take a note.");
    diary.works(player, &player.spawn_step("review"), &[], "STATUS: FAILED\nThe note is not escaped.");
    diary.works(player, &player.spawn_step("build"), &[], "STATUS: DONE\nThe note is escaped now.");
    diary.works(player, &player.spawn_step("review"), &[], "STATUS: DONE\nApproved.");
}

#[test]
fn a_sample_day_reads_as_it_was_last_read() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[package]\nname = \"shop\"\n");
    sandbox.write("CLAUDE.md", "# Shop\n\nWe sell hats.\n\n## Money\n\n- Never use a float for a price.\n");
    let reviewer = "---\nname: reviewer\ndescription: Gives a verdict\ntools: Read, Grep\n---\nBe exact.";
    sandbox.write(".claude/agents/reviewer.md", reviewer);
    sandbox.write(".claude/orchd/pipelines/ship.yaml", PIPELINE);
    let (diary, later) = (Diary::default(), Player::named(&sandbox, "s2"));
    morning(&diary, &Player::new(&sandbox));
    afternoon(&diary, &later);

    let text = diary.0.take().replace(sandbox.project.to_str().unwrap(), "/shop");
    let text = text.replace(later.run()["run_id"].as_str().unwrap(), "RUN");
    let text = Regex::new(r"\b([HF])-[0-9a-f]{12}\b").unwrap().replace_all(&text, "$1-ID").into_owned();
    let text = Regex::new(r"\d{4}-\d\d-\d\d").unwrap().replace_all(&text, "DATE").into_owned();
    if env::var_os("ORCHD_UPDATE_SNAPSHOTS").is_some() {
        fs::write(SNAPSHOT, &text).unwrap();
    }
    let kept = fs::read_to_string(SNAPSHOT).unwrap();
    for (now, before) in text.split("════").zip(kept.split("════")) {
        assert!(now == before, "this text:\n{before}\nis now:\n{now}\nORCHD_UPDATE_SNAPSHOTS=1 accepts it");
    }
    assert_eq!(text.len(), kept.len(), "a text was added or lost");
}
