//! `orchd backup` and `orchd forget`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::crashes::fire_hooks;
use super::{session_ids, start_run, subagent_events};
use crate::sandbox::Sandbox;

#[test]
fn a_backup_restores() {
    let sandbox = Sandbox::new();
    sandbox.hook(sandbox.prompt_event("saved", "hello"));
    let backup: Value = serde_json::from_str(&sandbox.orchd(&["backup", "--json"])).unwrap();
    let path = Path::new(backup["path"].as_str().unwrap());
    assert_eq!(path.parent(), Some(&*sandbox.project));
    assert_eq!(
        path.metadata().map(|file| (json!(file.len()), file.mode() & 0o777)).unwrap(),
        (backup["bytes"].clone(), 0o600)
    );

    sandbox.hook(sandbox.prompt_event("later", "hello"));
    sandbox.orchd(&["stop"]);
    fs::copy(path, sandbox.orchd_home().database()).unwrap();
    assert_eq!((session_ids(&sandbox), sandbox.stored_events()), (vec!["saved".into()], 1));
}

#[test]
fn the_first_daemon_on_a_restored_backup_stays() {
    let sandbox = Sandbox::new();
    sandbox.hook(sandbox.prompt_event("saved", "hello"));
    sandbox.orchd(&["backup", "copy.db"]);
    sandbox.orchd(&["stop"]);
    for name in ["orchd.db-wal", "orchd.db-shm"] {
        fs::remove_file(sandbox.state().join(name)).unwrap();
    }
    fs::copy(sandbox.project.join("copy.db"), sandbox.orchd_home().database()).unwrap();

    assert_eq!(session_ids(&sandbox), ["saved"]);

    sandbox.orchd(&["stop"]);
    let logs = fs::read_dir(sandbox.orchd_home().logs()).unwrap();
    let log: String = logs.map(|file| sandbox.read(file.unwrap().path())).collect();
    assert_eq!(log.matches("serving").count(), 2, "{log}");
    assert_eq!(log.matches("stopping: asked to").count(), 2, "{log}");
}

#[test]
fn a_backup_among_hooks_is_sound() {
    let (sandbox, mut copies) = (Sandbox::new(), 0);
    fire_hooks(&sandbox, 4, 200, 4, || {
        copies += 1;
        sandbox.orchd(&["backup", &format!("it's copy {copies}.db")]);
        let copy =
            rusqlite::Connection::open(sandbox.project.join(format!("it's copy {copies}.db"))).unwrap();
        assert_eq!(
            copy.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(),
            "ok"
        );
    });
}

#[test]
fn a_backup_overwrites_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("taken.db", "precious");
    assert!(sandbox.orchd_error(&["backup", "taken.db"]).contains("name a new file"));
    assert_eq!(sandbox.read("taken.db"), "precious");
    assert!(sandbox.orchd_error(&["backup", "no/such/folder.db"]).contains("no/such/folder.db"));
}

/// Leaves `word` in a prompt, a task, a report, a decision and a note.
fn converse(sandbox: &Sandbox, session_id: &str, cwd: &Path, word: &str) {
    let prompt = sandbox.prompt_event(session_id, word);
    for mut event in
        [prompt].into_iter().chain(subagent_events(session_id, word, &format!("Decided on {word}.")))
    {
        (event["session_id"], event["cwd"]) = (json!(session_id), json!(cwd));
        sandbox.hook(event);
    }
    sandbox.call("note.set", json!({"session_id": session_id, "key": "k", "value": word}));
    assert_ne!(sandbox.state_files_with(word), Vec::<PathBuf>::new());
}

#[test]
fn a_forgotten_session_leaves_no_word_on_disk() {
    let sandbox = Sandbox::new();
    converse(&sandbox, "kept", &sandbox.project, "wombat");
    converse(&sandbox, "gone", &sandbox.project, "quokka");
    assert!(sandbox.orchd(&["forget", "--session", "gone"]).contains("Forgot 1 session"));

    // The full-text index leaves out the letters that a word shares with the one before it.
    assert_eq!(sandbox.state_files_with("uokka"), Vec::<PathBuf>::new());
    assert_eq!((session_ids(&sandbox), sandbox.stored_events()), (vec!["kept".into()], 5));
    assert_eq!(
        sandbox.call("decision.list", json!({"query": "wombat"}))["decisions"].as_array().unwrap().len(),
        1
    );
    assert!(sandbox.orchd(&["forget", "--session", "gone"]).contains("No session matched"));
}

#[test]
fn a_project_is_forgotten_with_its_runs_once_none_is_running() {
    let sandbox = Sandbox::new();
    let other = sandbox.write(sandbox.root.join("other/file"), "").with_file_name("");
    converse(&sandbox, "elsewhere", &other, "wombat");
    converse(&sandbox, "first", &sandbox.project, "quokka");
    converse(&sandbox, "second", &sandbox.project, "quokka");
    let run_id = start_run(&sandbox, "second", "quokka");
    for scope in [&["forget", "--project"][..], &["forget", "--session", "second"]] {
        assert!(sandbox.orchd_error(scope).contains(&format!("orchd cancel {run_id}")));
    }
    assert_eq!(session_ids(&sandbox).len(), 3);

    let log = sandbox.write(sandbox.orchd_home().runs().join(&run_id).join("work.log"), "quokka");
    sandbox.call("run.cancel", json!({"run_id": run_id}));
    assert!(sandbox.orchd(&["forget", "--project", ".claude"]).contains("Forgot 2 sessions"));
    assert_eq!(session_ids(&sandbox), ["elsewhere"]);
    assert!(!log.exists());
    assert_eq!(sandbox.state_files_with("uokka"), Vec::<PathBuf>::new());
}

#[test]
fn forgetting_needs_exactly_one_scope() {
    let sandbox = Sandbox::new();
    sandbox.hook(sandbox.prompt_event("s1", "hello"));
    assert!(sandbox.orchd_error(&["forget"]).contains("--session"));
    for params in [json!({}), json!({"cwd": ""}), json!({"session_id": "s1", "cwd": sandbox.project})] {
        assert!(sandbox.orchd_error(&["call", "data.forget", &params.to_string()]).contains("either"));
    }
    assert_eq!(session_ids(&sandbox), ["s1"]);
}

#[test]
fn forgetting_a_session_takes_every_run_that_it_drove() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/orchd/pipelines/job.yaml", "name: job\nsteps:\n  - {id: a, agent: generalist}\n");
    let player = crate::conversation::player::Player::named(&sandbox, "s1");
    for name in ["zebra", "walrus"] {
        player.command("run", &format!("job Feed the {name}"));
        player.finish(&player.spawn_step("a"), &format!("STATUS: DONE\nThe {name} is fed."));
        assert_eq!(player.run_state(), "completed: completed");
    }

    sandbox.orchd(&["forget", "--session", "s1"]);

    assert_eq!(sandbox.call("run.list", json!({}))["runs"], json!([]));
    assert!(sandbox.state_files_with("zebra").is_empty() && sandbox.state_files_with("walrus").is_empty());
}
