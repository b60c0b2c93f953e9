//! `orchd --help`, with the verbs grouped by task. clap itself can only list them in one block.

use clap::Command;

/// A verb that is in no group comes last.
const GROUPS: [(&str, &[&str]); 7] = [
    ("Set up", &["init", "demo", "doctor", "config", "off", "on", "uninstall", "completions"]),
    ("Hand work over", &["pipelines", "run", "work", "worktrees"]),
    ("Do what needs you", &["inbox", "approve", "reject", "resume", "cancel"]),
    ("See what happens", &["status", "runs", "logs", "watch", "ui", "statusline"]),
    ("Look into agents", &["agents", "capability", "show", "handoffs", "decisions", "notes", "compliance"]),
    ("Manage the data", &["export", "backup", "forget"]),
    ("Run the daemon, and call it", &["serve", "stop", "service", "mcp", "call"]),
];

pub fn grouped(command: Command) -> Command {
    let header = *command.get_styles().get_header();
    let literal = *command.get_styles().get_literal();
    let width = command.get_subcommands().map(|verb| verb.get_name().len()).max().unwrap_or(0);
    let section = |title: &str, verbs: Vec<&Command>| {
        if verbs.is_empty() {
            return String::new();
        }
        let mut text = format!("{header}{title}:{header:#}\n");
        for verb in verbs {
            let about = verb.get_about().map(ToString::to_string).unwrap_or_default();
            text += &format!("  {literal}{:width$}{literal:#}  {about}\n", verb.get_name());
        }
        text + "\n"
    };

    let mut listing = String::new();
    for (title, names) in GROUPS {
        listing += &section(title, names.iter().filter_map(|name| command.find_subcommand(name)).collect());
    }
    let is_grouped = |verb: &Command| GROUPS.iter().any(|(_, names)| names.contains(&verb.get_name()));
    let others = command.get_subcommands().filter(|verb| !verb.is_hide_set() && !is_grouped(verb));
    listing += &section("Other", others.collect());
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{header}Options:{header:#}\n{{options}}\n\n\
         `orchd COMMAND --help` tells more of each."
    ))
}
