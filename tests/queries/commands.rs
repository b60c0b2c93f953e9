//! What all verbs have in common.

use std::fs;

use super::{assert_holds, open_session};
use crate::sandbox::{ORCHD, Sandbox, feed, stdout_of};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn subcommands(sandbox: &Sandbox, verb: &[&str]) -> Vec<String> {
    let help = sandbox.orchd(&[verb, &["--help"]].concat());
    let is_listing = |section: &&str| {
        let title = section.lines().next().unwrap_or_default();
        title == "Commands:" || (verb.is_empty() && title.ends_with(':') && title != "Options:")
    };
    let listed = help.split("\n\n").filter(is_listing).flat_map(|section| section.lines().skip(1));
    let names = listed.filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(str::to_owned).collect()
}

#[test]
fn the_help_puts_every_verb_in_one_group() {
    let sandbox = Sandbox::new();
    let help = sandbox.orchd(&["--help"]);
    assert_holds(&help, &["\nSet up:\n  init ", "\nDo what needs you:\n  inbox "]);
    assert!(!help.contains("Other:"), "add the new verb to a group in cli/help.rs:\n{help}");
    let verbs = subcommands(&sandbox, &[]);
    assert_eq!(verbs.len(), std::collections::BTreeSet::from_iter(&verbs).len());
}

#[test]
fn the_page_names_every_verb_and_slash_command() {
    let sandbox = Sandbox::new();
    let page = fs::read_to_string(format!("{ROOT}/docs/commands.md")).unwrap();
    let named: Vec<Vec<_>> = page.split('`').map(|code| code.split([' ', '\\', '|']).collect()).collect();
    let verbs = subcommands(&sandbox, &[]);
    assert!(verbs.len() > 30, "{verbs:?}");
    for verb in &verbs {
        let uses: Vec<_> =
            named.iter().filter(|words| words.starts_with(&["orchd", verb])).flatten().collect();
        assert!(!uses.is_empty(), "docs/commands.md lacks `orchd {verb}`");
        for action in subcommands(&sandbox, &[verb]) {
            let is_named = uses.iter().any(|word| word.trim_matches(['[', ']']) == action);
            assert!(is_named, "docs/commands.md lacks `orchd {verb} {action}`");
        }
    }
    for file in fs::read_dir(format!("{ROOT}/plugin/commands")).unwrap() {
        let name = file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        let is_named = [format!("`/orch:{name}"), format!("`/{name}")].iter().any(|form| page.contains(form));
        assert!(is_named, "docs/commands.md lacks the slash command {name}");
    }
}

#[test]
fn an_empty_listing_says_what_would_fill_it_and_is_still_json() {
    let sandbox = Sandbox::new();
    open_session(&sandbox, "s1");
    let cases: [(&[&str], &str); 7] = [
        (&["compliance"], "orchd init"),
        (&["handoffs"], "--all"),
        (&["decisions"], "Each subagent"),
        (&["notes"], "orchd notes set"),
        (&["runs"], "/orch:run"),
        (&["pipelines", "metrics"], "No runs"),
        (&["capability", "find", "xyzzy"], "orchd capability register"),
    ];
    for (args, hint) in cases {
        assert_holds(&sandbox.orchd(args), &[hint]);
        assert!(super::query(&sandbox, args).is_object());
    }
}

#[test]
fn completions_work_in_bash_and_need_no_daemon() {
    let sandbox = Sandbox::new();
    let script = sandbox.orchd(&["completions", "bash"]);
    let ask = "\nCOMP_WORDS=(orchd pipelines ge); COMP_CWORD=2; _orchd orchd ge pipelines; echo $COMPREPLY\n";
    assert_eq!(stdout_of(feed(&mut sandbox.command("bash"), (script + ask).as_bytes())), "generate\n");
    assert_holds(&sandbox.orchd(&["completions", "zsh"]), &["#compdef orchd"]);
    assert!(!sandbox.state().exists());
}

#[test]
fn a_reader_that_leaves_is_no_error() {
    let sandbox = Sandbox::new();
    open_session(&sandbox, "s1");
    for args in [&["completions", "fish"][..], &["export"], &["agents"]] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = sandbox.command(ORCHD).args(args).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{args:?}: {output:?}");
    }
}
