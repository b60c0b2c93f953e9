//! `orchd work --label`.

use super::*;
use crate::headless::github::{GitHub, SITE};
use crate::lab::Gate;

const WORK: [&str; 6] = ["work", "--label", "orchd", "--pipeline", "job", "--until-idle"];
const LIST: &str = "labels/github.com/acme/shop/taken.json";

#[test]
fn labelled_issues_are_taken_once_each_on_a_trusted_word_and_in_order() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    pipeline(&sandbox, "  - {id: note, run: 'echo {{ task }} >> taken'}\n");
    let mut data = github.data();
    for (number, body, login) in
        [(1, "Depends on #2", "owner"), (2, "", "member"), (3, "", "stranger"), (4, "", "owner")]
    {
        data.add_issue(number, "open", "Work", Some(body));
        data.label(number, login, "for orchd");
    }
    data.edit(4, "Something else");
    drop(data);
    let batch = || {
        let output =
            sandbox.try_orchd(&["work", "--label", "for orchd", "--pipeline", "job", "--until-idle"]);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let taken = || sandbox.read("taken").replace(&format!("{SITE}/issues/"), "");

    assert_holds(
        &batch(),
        &["Issue 1 waits for", "applied by stranger", "Issue 4 is passed over: it was edited"],
    );
    assert_eq!(taken(), "2\n");
    batch();
    assert_eq!(taken(), "2\n");

    github.data().issues.get_mut(&2).unwrap()["state"] = json!("closed");
    github.data().label(4, "owner", "for orchd");
    batch();
    assert_eq!(taken(), "2\n1\n4\n");
}

#[test]
fn a_run_stops_when_its_issue_is_closed_or_loses_the_label() {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    sandbox.configure("[runs]\npoll_seconds = 1\n");
    pipeline(&sandbox, "  - {id: hang, run: 'echo $$ >> pids; exec sleep 600'}\n");
    github.data().label(228, "owner", "orchd");
    let worker =
        begin(&sandbox, &["work", "--label", "orchd", "--pipeline", "job", "--jobs", "2", "--until-idle"]);
    await_pids(&sandbox, 1);
    github.data().add_issue(229, "open", "Later", None);
    github.data().label(229, "owner", "orchd");
    let pids = await_pids(&sandbox, 2);

    github.data().issues.get_mut(&228).unwrap()["state"] = json!("closed");
    github.data().issues.get_mut(&229).unwrap()["labels"] = json!([]);

    await_end(&pids);
    result(worker.wait_with_output().unwrap(), 0);
    let runs = sandbox.call("run.list", json!({}));
    assert_eq!(
        json!([runs["runs"][0]["status"], runs["runs"][1]["status"]]),
        json!(["cancelled", "cancelled"])
    );
}

#[test]
fn a_labelled_issue_becomes_a_pull_request() {
    let shop = Shop::new();
    shop.github.data().label(228, "owner", "orchd");
    work(&shop, &["work", "--label", "orchd", "--until-idle"], 0);
    assert_eq!((history(&latest_run(&shop)).as_str(), shop.github.data().pulls.len()), (ALL_ONCE, 1));
}

/// Issue 228 has the label, and the pipeline `job` adds a line to the project's file `taken`.
fn with_labelled_issue() -> (Sandbox, GitHub) {
    let mut sandbox = Sandbox::new();
    let github = host_on_github(&mut sandbox);
    pipeline(&sandbox, "  - {id: note, run: 'echo once >> taken'}\n");
    github.data().label(228, "owner", "orchd");
    (sandbox, github)
}

/// Leaves the list as a kill does that comes after a start was noted, and before its result was.
fn note_start(sandbox: &Sandbox) {
    let start = json!({"label": "orchd", "cwd": sandbox.project, "pipeline": "job", "task": format!("{SITE}/issues/228")});
    sandbox.write(sandbox.state().join(LIST), json!({"228": start}).to_string());
}

fn statuses(sandbox: &Sandbox) -> Value {
    let runs = sandbox.call("run.list", json!({}));
    runs["runs"].as_array().unwrap().iter().map(|run| run["status"].clone()).collect()
}

#[test]
fn a_kill_while_an_issue_is_being_queued_leaves_it_to_the_next_look() {
    let shop = Shop::new();
    shop.github.data().label(228, "owner", "orchd");
    let in_preflight = Gate::new();
    shop.github.data().faults.push(("GET", "/pulls", Fault::Hang(in_preflight.clone())));
    let args = ["work", "--label", "orchd", "--until-idle"];
    let mut worker = begin(&shop, &args);
    in_preflight.wait();
    worker.kill().unwrap();
    worker.wait().unwrap();
    let noted: Value = serde_json::from_str(&shop.read(shop.state().join(LIST))).unwrap();
    let task = format!("{SITE}/issues/228");
    assert_eq!(
        noted["228"],
        json!({"label": "orchd", "cwd": shop.project, "pipeline": "issue-to-pr", "task": task})
    );

    work(&shop, &args, 0);

    assert_eq!((statuses(&shop), shop.github.data().pulls.len()), (json!(["completed"]), 1));
}

#[test]
fn a_run_that_a_kill_left_out_of_the_queue_or_of_the_list_is_done_once() {
    for has_joined_the_queue in [false, true] {
        let (sandbox, _github) = with_labelled_issue();
        let task = format!("{SITE}/issues/228");
        if has_joined_the_queue {
            sandbox.orchd(&["run", "job", &task, "--queue"]);
        } else {
            sandbox.call("run.start", json!({"cwd": sandbox.project, "pipeline": "job", "task": task}));
        }
        note_start(&sandbox);

        sandbox.orchd(&WORK);

        assert_eq!((statuses(&sandbox), sandbox.read("taken")), (json!(["completed"]), "once\n".to_owned()));
    }
}

#[test]
fn a_run_that_a_kill_left_out_of_the_list_is_still_stopped() {
    let (sandbox, github) = with_labelled_issue();
    sandbox.orchd(&["run", "job", &format!("{SITE}/issues/228"), "--queue"]);
    note_start(&sandbox);
    github.data().issues.get_mut(&228).unwrap()["labels"] = json!([]);

    sandbox.try_orchd(&WORK);

    assert_eq!(statuses(&sandbox), json!(["cancelled"]));
    assert!(!sandbox.project.join("taken").exists());
}

#[test]
fn only_a_run_of_the_same_pipeline_stands_for_the_issue() {
    for (name, runs) in [("job", 1), ("triage", 2)] {
        let (sandbox, _github) = with_labelled_issue();
        sandbox.write(
            ".claude/orchd/pipelines/triage.yaml",
            "name: triage\nsteps:\n  - {id: read, run: 'true'}\n",
        );
        sandbox.orchd(&["run", name, &format!("{SITE}/issues/228"), "--queue"]);

        sandbox.orchd(&WORK);

        assert_eq!(
            (statuses(&sandbox), sandbox.read("taken")),
            (json!(vec!["completed"; runs]), "once\n".to_owned())
        );
    }
}

#[test]
fn the_list_outlasts_forget_and_goes_with_a_purge() {
    let (sandbox, _github) = with_labelled_issue();
    sandbox.orchd(&WORK);
    sandbox.orchd(&["forget", "--project"]);
    sandbox.orchd(&WORK);
    assert_eq!((statuses(&sandbox), sandbox.read("taken")), (json!([]), "once\n".to_owned()));
    crate::check::assert_lacks(&sandbox.read(sandbox.state().join(LIST)), &["Add a cart", "project"]);

    sandbox.orchd(&["uninstall", "--all", "--purge"]);
    assert!(!sandbox.state().join("labels").exists());
}
