use orchd_proto::rpc::CapabilityType;
use proptest::prelude::*;

use super::*;
use crate::policy::seeded;

fn agent(name: &str, description: &str, source: Source) -> Agent {
    Agent { name: name.into(), description: description.into(), source, ..empty_generalist() }
}

fn builtin_roles() -> Vec<Agent> {
    static ROLES: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/builtin/roles");
    let role = |file: &include_dir::File| {
        let (head, body) = file.contents_utf8().unwrap()[4..].split_once("\n---\n").unwrap();
        let head: BTreeMap<String, String> = serde_saphyr::from_str(head).unwrap();
        let role = agent(&head["name"], &head["description"], Source::Builtin);
        Agent { category: head["category"].clone(), body: body.into(), ..role }
    };
    ROLES.files().map(role).collect()
}

fn catalog_with(own: &[(&str, &str)], roles: &[(&str, &str)]) -> Catalog {
    let source = |name: &str| if name.contains(':') { Source::Plugin } else { Source::Project };
    let own = own.iter().map(|(name, description)| agent(name, description, source(name)));
    let roles = roles.iter().map(|&(role, player)| (role.into(), player.into())).collect();
    Catalog::new(own.chain(builtin_roles()).collect(), Vec::new(), &roles, &crate::host::PROFILE)
}

#[track_caller]
fn check(catalog: &Catalog, cases: &[(&str, &str)]) {
    let chosen =
        cases.iter().map(|&(prompt, expected)| (prompt, expected, &catalog.choose(prompt, None).name));
    let wrong: Vec<_> = chosen.filter(|(_, expected, name)| expected != name).collect();
    assert!(wrong.is_empty(), "(prompt, expected, chosen): {wrong:#?}");
}

fn labelled_tasks() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("../../../fixtures/choice/tasks.txt").lines().filter_map(|line| line.split_once(" | "))
}

#[test]
fn built_in_roles_are_never_guessed_and_seldom_missed() {
    let catalog = catalog_with(&[], &[]);
    let mut missed = Vec::new();
    for (right, task) in labelled_tasks() {
        let chosen = &catalog.choose(task, None).name;
        if !right.split(' ').any(|name| name == chosen) {
            assert_eq!(chosen, GENERALIST, "{task}");
            missed.push(task);
        }
    }
    assert!(missed.len() <= 3, "{missed:#?}");
}

#[test]
fn vague_tasks_get_the_generalist_beside_a_few_of_the_users_agents() {
    let own = [
        ("api-designer", "Designs REST APIs"),
        ("sre", "Use proactively to find and fix production incidents"),
    ];
    let vague = labelled_tasks().filter(|&(right, _)| right == GENERALIST).map(|(right, task)| (task, right));
    let vague: Vec<_> = vague.collect();
    check(&catalog_with(&own[..1], &[]), &vague);
    check(&catalog_with(&own, &[]), &vague);
}

#[test]
fn the_users_agents_come_before_built_in_roles() {
    let own = [("blueprint", "Designs REST APIs"), ("tuner", "Tunes PostgreSQL queries")];
    let catalog = catalog_with(&own, &[]);
    let slow = "optimize this slow PostgreSQL query and its indexes";
    check(&catalog, &[("design the orders API", "blueprint"), (slow, "tuner")]);
    check(&catalog, &[("write unit tests for the cart", "test-generator")]);
    let long = "We sell bicycles online. Design the orders API. Customers pay by card or voucher, may cancel until \
        the parcel leaves the warehouse, and get a receipt by email. Staff refund damaged goods within thirty days.";
    check(&catalog, &[(long, "blueprint")]);
    let matches = catalog.find(slow, 2);
    let names: Vec<_> = matches.ranked.iter().map(|(agent, _)| agent.name.as_str()).collect();
    assert_eq!((names, matches.confident), (vec!["tuner", "database-engineer"], true));
    assert!(matches.ranked[0].1 > matches.ranked[1].1);
}

#[test]
fn equal_agents_are_no_match_unless_they_are_copies() {
    let task = "tune the Kafka consumers";
    let twins = |a, b| catalog_with(&[(a, "Tunes Kafka consumers"), (b, "Tunes Kafka consumers")], &[]);
    check(&twins("north", "south"), &[(task, GENERALIST)]);
    check(&twins("a:streams", "b:streams"), &[(task, "a:streams")]);
}

#[test]
fn a_prompt_can_name_its_agent() {
    let own = [
        ("LSP/Index Engineer", "Language servers"),
        ("review", "Second opinions"),
        ("c++ (pro)", "Templates"),
    ];
    check(
        &catalog_with(&own, &[]),
        &[
            ("As the test-generator agent, look around", "test-generator"),
            ("Please use security-auditor to write unit tests for the cart", "security-auditor"),
            ("Use the `ux-researcher` subagent for this", "ux-researcher"),
            ("part 1, for @agent-database-engineer.", "database-engineer"),
            ("You are the Debug Investigator. Go.", "debug-investigator"),
            ("You are acting as the **llm-integrator**", "llm-integrator"),
            ("Context first.\n\n**Role:** metrics-architect\nGo.", "metrics-architect"),
            ("test-generator: the cart", "test-generator"),
            ("This is a job for security-auditor", "security-auditor"),
            ("Act as my-plugin:test-generator", "test-generator"),
            ("You are the LSP/Index Engineer. Go.", "LSP/Index Engineer"),
            ("You are the c++ (pro) agent", "c++ (pro)"),
            ("Use the review agent on this", "review"),
            ("Ask ux-researcher later. You are the test-generator.", "test-generator"),
        ],
    );
}

#[test]
fn a_name_in_passing_chooses_nobody() {
    let catalog = catalog_with(&[("review", "Second opinions"), ("debugger", "Steps through programs")], &[]);
    let prompts = [
        "build on backend-system-architect's design",
        "Use backend-system-architect’s design to update the changelog",
        "As the security-auditor noted, the banner is stale",
        "As the security-auditor agent said, the banner is stale",
        "Use the security-auditor report to fill in the changelog",
        "Update the changelog, then hand over to test-generator",
        "Do not use security-auditor for this",
        "Fix the typo in .config/agents/test-generator.md",
        "Use test-generator.md as a template",
        "review the banner",
        "Use the debugger to print x",
        "Print this:\n```\nYou are the test-generator\n```",
    ];
    check(&catalog, &prompts.map(|prompt| (prompt, GENERALIST)));
    check(&catalog, &[("Write unit tests for backend-system-architect's endpoints", "test-generator")]);
}

#[test]
fn the_current_agent_is_used_only_without_a_match() {
    let catalog = catalog_with(&[], &[]);
    assert_eq!(catalog.choose("look around", Some("UX-Researcher")).name, "ux-researcher");
    assert_eq!(catalog.choose("write unit tests for the cart", Some("ux-researcher")).name, "test-generator");
    assert_eq!(catalog.choose("look around", Some("deleted")).name, GENERALIST);
    assert!(
        catalog.find("generalist for routine changes", 30).ranked.iter().all(|it| it.0.name != GENERALIST)
    );
}

#[test]
fn names_resolve_through_plugins_and_the_role_map() {
    let own = [("qa", "Checks"), ("kit:ux-researcher", "Asks"), ("kit:lint", "Lints")];
    let catalog = catalog_with(&own, &[("test-generator", "QA"), ("llm-integrator", "missing")]);
    let found = |name| catalog.get(name).map(|agent| agent.name.as_str());
    assert_eq!(found("Test-Generator"), Some("qa"));
    assert_eq!(found("other:test-generator"), Some("qa"));
    assert_eq!(found("kit:ux-researcher"), Some("kit:ux-researcher"));
    assert_eq!(found("ux-researcher"), Some("ux-researcher"));
    assert_eq!(found("lint"), Some("kit:lint"));
    assert_eq!(found("llm-integrator"), Some("llm-integrator"));
    assert_eq!(found("nobody"), None);
    assert!(catalog.same_role("x:Test-Generator", "qa") && catalog.same_role("a:kiln", "KILN"));
    assert!(!catalog.same_role("qa", "lint"));
    check(&catalog, &[("write unit tests for the cart", "qa")]);
    assert_eq!(catalog.near_names("secruity-auditor")[0], "security-auditor");
    assert!(catalog.near_names("zzz").is_empty());
}

#[test]
fn only_a_specific_title_is_a_marker() {
    let titled = |name: &str, body: &str| Agent { body: body.into(), ..agent(name, "", Source::User) };
    let agents = vec![
        titled("sre", "```sh\n# Run the checks\n```\n# SRE Principal Engineer Agent\nText"),
        titled("plain", "# Instructions"),
        titled("other", "# Your Role"),
    ];
    let catalog = Catalog::new(agents, Vec::new(), &BTreeMap::new(), &crate::host::PROFILE);
    let (agent, line) = catalog.titled_in("Hello\r\n# SRE Principal Engineer Agent\r\nGo").unwrap();
    assert_eq!((agent.name.as_str(), line), ("sre", "# SRE Principal Engineer Agent"));
    for prompt in ["# Instructions", "# Your Role", "# Run the checks", "See # SRE Principal Engineer Agent"]
    {
        assert!(catalog.titled_in(prompt).is_none(), "{prompt}");
    }
}

#[test]
fn capabilities_of_every_kind_are_ranked_together() {
    let capability = |name: &str, kind, keyword: &str| Capability {
        name: name.into(),
        kind,
        category: String::new(),
        description: String::new(),
        path: String::new(),
        keywords: vec![keyword.into()],
    };
    let skill = (capability("pdf", CapabilityType::Skill, "fill forms"), Source::User);
    let catalog = Catalog::new(builtin_roles(), vec![skill], &BTreeMap::new(), &crate::host::PROFILE);
    let registered = [capability("sqlfluff", CapabilityType::Tool, "lint sql")];
    let first = |query, kind| catalog.find_capabilities(&registered, query, kind, 1).remove(0);
    assert_eq!(first("lint my SQL", None).source, Source::Registered);
    assert_eq!(first("fill in a PDF form", None).capability.name, "pdf");
    assert_eq!(first("SQL migrations", None).capability.name, "database-engineer");
    assert_eq!(first("SQL migrations", Some(CapabilityType::Tool)).capability.name, "sqlfluff");
    assert_eq!(catalog.capabilities(&registered).len(), 26);
}

#[test]
fn terms_keep_the_marks_of_language_names() {
    let terms: Vec<_> =
        text::words("testing the c++, c# and asp.net apis, 2").filter_map(text::term).collect();
    assert_eq!(terms, ["test", "c++", "c#", "asp", ".net", "api"]);
    assert_eq!(keywords("Tests for the tests of Carts"), ["tests", "carts"]);
}

#[test]
fn any_text_gets_an_ordered_answer() {
    let catalog = catalog_with(&[("é/İ x", "Unit tests")], &[]);
    let text = "(You are |as |the |use |@|agent-|é/İ x|test-generator|unit tests|```|\n|[ -~]|\\PC){0,30}";
    proptest!(seeded(256), |(prompt in text, copies in prop_oneof![9 => Just(1), 1 => Just(400)])| {
        let prompt = prompt.repeat(copies);
        prop_assert!(catalog.get(&catalog.choose(&prompt, None).name).is_some());
        let matches = catalog.find(&prompt, 5);
        prop_assert!(matches.ranked.is_sorted_by(|a, b| a.1 >= b.1));
        prop_assert!(!matches.confident || !matches.ranked.is_empty());
    });
}
