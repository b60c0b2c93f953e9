use orchd_proto::pipeline::Step;
use proptest::prelude::*;

use super::*;
use crate::policy::seeded;
use crate::project::tests::Scratch;

fn problems(text: &str) -> Vec<Problem> {
    thread_local!(static SCRATCH: Scratch = Scratch::new());
    let (entry, problems) =
        SCRATCH.with(|scratch| scratch.project().check_pipeline(&scratch.write("a.yaml", text)));
    assert_eq!(entry.is_some(), problems.is_empty());
    problems
}

#[track_caller]
fn check(text: &str, line: usize, part: &str) {
    let found = problems(text);
    assert!(
        matches!(&found[..], [only] if only.line == Some(line) && only.message.contains(part)),
        "{text}\n{found:?}"
    );
}

#[test]
fn a_fault_in_a_step_names_its_line() {
    // The second step starts on line 5.
    for (step, line, part) in [
        ("id: b\nagent: generalist\nneed: [a]", 7, "unknown key `need`; did you mean `needs`?"),
        ("id: b\nagent: generalist\nprompt: {{ task }}", 7, "put quotes"),
        ("id: b\nagent: generalist\nprompt: Do: this", 7, "put quotes"),
        ("id: b\nrun: x\nneeds: a", 7, "a list"),
        ("id: b\nrun: x\nretries: many", 7, "a whole number"),
        ("id: b\nrun: x\nrun: y", 7, "duplicate"),
        ("run: x", 5, "`id` is missing"),
        ("id: b c\nrun: x", 5, "letters, digits"),
        ("run: x\nid: a", 6, "the same id"),
        ("id: b", 5, "needs one of"),
        ("id: b\nagent: Plan\nrun: x", 7, "both `agent` and `run`"),
        ("id: b\nrun: ' '", 6, "`run` is empty"),
        ("id: b\nrun: x\nuses: issue.plan", 7, "`uses` goes with `agent`"),
        ("id: b\ncommand: make", 6, "goes in `run`"),
        ("id: b\nagent: test-generater", 6, "did you mean `test-generator`"),
        ("id: b\nagent: explore", 6, "did you mean `Explore`"),
        ("id: b\nrun: x\nneeds:\n  - aa", 7, "unknown step `aa`; did you mean `a`?"),
        ("id: b\nrun: x\nneeds: [a, a]", 7, "twice"),
        ("id: b\nrun: x\nneeds: [b]", 7, "cycle through b"),
        ("id: b\nrun: echo {{ task", 6, "not a valid template"),
        ("id: b\nrun: echo {{ steps.a.report }}", 6, "add it to `needs`"),
        ("id: b\nrun: echo {{ steps['a'].report }}", 6, "add it to `needs`"),
        ("id: b\napproval: Is {{ steps.c.report }} right?", 6, "unknown step `c`"),
        ("id: b\nagent: Plan\noutput:\n  type: thing", 7, "not a valid JSON Schema at `#/type`"),
        ("id: b\nrun: x\ncwd: ../other", 7, "leads out of the project"),
        ("id: b\nrun: x\nretries: 11", 7, "limit of 10"),
        ("id: b\nrun: x\nuses: checks", 7, "both `run` and `uses`"),
        ("id: b\nrun: x\non_failure: {redo: a, max: 1}", 7, "cannot redo `a`"),
        ("id: b\nrun: x\non_failure: {redo: aa, max: 1}", 7, "did you mean `a`?"),
        ("id: b\nrun: x\non_failure: {redo: b, max: 101}", 7, "limit of 100"),
        ("id: b\nrun: x\nwhen: '{{ task }}'", 7, "without braces"),
        ("id: b\nrun: x\nwhen: task ==", 7, "not a valid expression"),
        ("id: b\nrun: x\nwhen: [a]", 7, "not a list"),
        ("id: b\nrun: x\nwhen: steps.a.report", 7, "add it to `needs`"),
        ("id: b\nrun: x\nwhen: output.ok", 7, "only `expect`"),
        ("id: b\nrun: x\nwhen: taks", 7, "did you mean `task`?"),
        ("id: b\nrun: x\nfor_each: [1]\nwhen: item", 8, "the list as a whole"),
        ("id: b\nrun: echo {{ item }}", 6, "no `for_each`"),
        ("id: b\nrun: x\nfor_each: true", 7, "must give a list"),
        ("id: b\nrun: x\nparallel: 2", 7, "goes with `for_each`"),
        ("id: b\nrun: x\nfor_each: [1]\nparallel: 0", 8, "at least 1"),
        ("id: b\nagent: generalist\ntools: ['Bash(git diff:*)']", 7, "belongs in `allowed_tools`"),
        ("id: b\nrun: x\nenv: {A B: c}", 7, "not a variable's name"),
        ("id: b\nrun: x\nenv: {A: '{{ taks }}'}", 7, "`taks`"),
        ("id: b\nagent: Plan\nenv: {A: b}", 7, "`env` goes with"),
        ("id: b\nrun: x\ntools: [Read]", 7, "`tools` goes with `agent`"),
        ("id: b\nrun: x\nwith: {a: b}", 7, "`with` goes with `pipeline`"),
        ("id: b\napproval: Yes?\nworktree: true", 7, "`worktree` does not go with"),
        ("id: b\napproval: Yes?\nexpect: 'true'", 7, "`expect` goes with"),
        ("id: b\nagent: Plan\nexpect: output.ok", 7, "an `output` schema"),
        ("id: b\npipeline: until-green\ntimeout: 5", 7, "`timeout` does not go with"),
        ("id: b\npipeline: until-gren", 6, "did you mean `until-green`?"),
        ("id: b\npipeline: P", 6, "runs itself"),
        ("id: b\nneeds: [a]\nrun: echo {{ steps.a.reprot }}", 7, "did you mean `report`?"),
        ("id: b\nneeds: [a]\nrun: x\nfor_each: steps.a.items", 8, "no `for_each`"),
        ("id: b\nneeds: [a]\nalways: true\nrun: echo {{ steps.a.report }}", 8, "may not have run"),
    ] {
        check(
            &format!("name: p\nsteps:\n  - id: a\n    run: x\n  - {}\n", step.replace('\n', "\n    ")),
            line,
            part,
        );
    }
}

#[test]
fn a_fault_in_the_whole_names_its_line() {
    check("# Note\nname: two words\nsteps: [{id: a, run: x}]", 2, "one word");
    check("name:\u{a0}p\nsteps: []", 1, "no-break space");
    check("name: p\nsteps: []", 2, "no steps");
    check("name: p\ntrigger: [a]\nsteps: []", 2, "did you mean `triggers`?");
    check("name: p\nsteps:\n\t- id: a", 3, "tab");
    check(&format!("name: p\nsteps:\n{}", "- {id: a, run: x}\n".repeat(201)), 2, "limit of 200");
}

#[test]
fn inputs_are_declared_before_they_are_read() {
    let with = |inputs: &str, run: &str| format!("name: p\ninputs: {inputs}\nsteps:\n- id: a\n  run: {run}");
    check(&with("{limit: {type: integer}}", "echo {{ vars.limt }}"), 5, "which are limit");
    check(&with("{limit: 20}", "x"), 2, "needs a JSON Schema");
    check(&with("{limit: {type: int}}", "x"), 2, "not a valid JSON Schema");
    check(&with("{limit: {type: integer, default: many}}", "x"), 2, "the default of the input `limit`");
    assert_eq!(problems(&with("{limit: {}}", "echo {{ vars.limit }} {{ vars.state_file }}")), []);
}

#[test]
fn a_value_that_may_be_missing_needs_a_guard() {
    let closed = "output: {type: object, additionalProperties: false, properties: {route: {type: string}}}";
    for (first, second, fault) in [
        (closed, "run: echo {{ steps.a.output.rout }}", Some("did you mean `route`?")),
        (closed, "run: x\n  when: task and steps.a.output.rout", Some("rules out")),
        (closed, "run: echo {{ steps.a.output.route }}", None),
        // Release 0.1.0 ran these two.
        (closed, "run: echo {{ steps.a.output.rout | default('') }}", None),
        (closed, "run: echo {% if vars.x %}{{ steps.a.output.rout }}{% endif %}", None),
        ("output: {type: object}", "run: echo {{ steps.a.output.rout }}", None),
        ("when: task", "run: echo {{ steps.a.report }}", Some("may be skipped")),
        (
            "when: task",
            "run: echo {% if task %}a{% endif %} {{- steps['a'].report }}",
            Some("may be skipped"),
        ),
        ("when: task", "run: echo {% for x in steps.a.output.all %}a{% endfor %}", Some("may be skipped")),
        ("when: task", "run: echo {{ steps.a.status }} {{ steps.a.report | default('none') }}", None),
        (
            "when: task",
            "run: echo {% if steps.a.status == 'completed' %}{{ steps.a.report }}{% endif %}",
            None,
        ),
        ("when: task", "run: echo {{ steps.a.report }}\n  when: task", None),
        ("when: task", "run: echo {{ steps.a.report }}\n  when: steps.a.status == 'completed'", None),
        ("allow_failure: true", "run: echo {{ steps.a.report }}", None),
        ("allow_failure: true", "run: echo {{ steps.a.output.n }}", Some("may fail")),
        ("allow_failure: true", "run: echo {{ steps.a.output.n | default(0) }}", None),
        ("retries: 1", "run: x\n  when: steps.a.status == 'success'", Some("one of completed, failed")),
        ("retries: 1", "run: x\n  when: steps.a.output.status == 'success'", None),
        ("for_each: [1]", "run: echo {{ steps.a.items[0].item.n }} {{ steps.a.items[0].output.n }}", None),
        ("for_each: [1]", "run: echo {{ steps.a.output.n }}", Some("`items`")),
    ] {
        let text =
            format!("name: p\nsteps:\n- id: a\n  run: x\n  {first}\n- id: b\n  needs: [a]\n  {second}\n");
        match fault {
            Some(part) => check(&text, 7 + second.lines().count(), part),
            None => assert_eq!(problems(&text), [], "{text}"),
        }
    }
}

#[test]
fn a_misspelt_key_hides_no_other_problem() {
    let text = "name: p\ntrigger: [a]\nsteps:\n- id: 1\n  agnt: Plan\n- id: b\n  run: true\n  retries: many\n\
        - id: c\n  run: x\n  needs: [1, d]\n";
    let lines: Vec<_> = problems(text).iter().map(|problem| problem.line.unwrap()).collect();
    assert_eq!(lines, [2, 5, 8, 11]);
}

#[test]
fn a_misspelt_key_hides_no_recursion_and_no_undeclared_input() {
    let text = "name: p\ninputs: {}\nsteps:\n- {id: a, run: x, retrys: 1}\n- {id: b, pipeline: p}\n\
        - {id: c, run: 'echo {{ vars.n }}'}\n";
    let lines: Vec<_> = problems(text).iter().map(|problem| problem.line.unwrap()).collect();
    assert_eq!(lines, [4, 5, 6]);
}

#[test]
fn a_fault_in_an_input_is_at_its_line() {
    check("name: p\ninputs:\n  good: {}\n  bad: 20\nsteps: [{id: a, run: x}]", 4, "needs a JSON Schema");
}

#[test]
fn a_closed_schema_holds_for_each_item() {
    let text = "name: p\nsteps:\n- {id: a, run: x, for_each: [1], output: {additionalProperties: false, type: object}}\n\
        - {id: b, needs: [a], run: 'echo {{ steps.a.items[0].output.y }}'}\n";
    check(text, 4, "`steps.a.items[...].output.y`, which the `output` schema rules out");
}

#[test]
fn aliases_cannot_make_a_small_file_huge() {
    let levels: String =
        (1..12).map(|n| format!("    k{n}: &k{n} [{}]\n", format!("*k{}, ", n - 1).repeat(9))).collect();
    let found =
        problems(&format!("name: p\nsteps:\n- id: a\n  run: x\n  output:\n    k0: &k0 [x]\n{levels}"));
    assert!(found[0].message.contains("too large"), "{found:?}");
}

#[test]
fn every_built_in_file_is_a_valid_pipeline() {
    let project = Scratch::new().project();
    for file in BUILT_IN_FILES.files() {
        let pipeline = yaml::parse(file.contents_utf8().unwrap()).unwrap();
        assert_eq!(pipeline.name, stem(file.path()));
        assert_eq!(project.check_definition(&pipeline), [""; 0]);
    }
}

#[test]
fn only_the_meaning_changes_the_version() {
    let version = |text: &str| pipeline_version(&yaml::parse(text).unwrap());
    let plain = version("name: p\nsteps: [{id: a, run: x, output: {type: object, title: t}}]");
    assert_eq!(
        plain,
        version("# Note\nsteps:\n- run: x\n  id: a\n  output: {title: t, type: object}\nname: p")
    );
    assert_ne!(plain, version("name: p\nsteps: [{id: a, run: y, output: {type: object, title: t}}]"));
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_graph_is_refused_just_when_it_cannot_finish(
        needs in prop::collection::vec(prop::collection::btree_set(0..6_usize, 0..2), 6),
    ) {
        let mut done = HashSet::new();
        for step in (0..6).cycle().take(36) {
            done.extend(needs[step].iter().all(|need| done.contains(need)).then_some(step));
        }
        let step = |id: usize| Step {
            id: id.to_string(),
            needs: needs[id].iter().map(usize::to_string).collect(),
            run: Some("true".into()),
            ..Step::default()
        };
        let text = serde_json::json!({"name": "p", "steps": (0..6).map(step).collect::<Vec<_>>()}).to_string();
        let found = problems(&text);
        prop_assert_eq!(found.is_empty(), done.len() == 6);
        prop_assert!(found.iter().all(|problem| problem.message.contains("cycle")));
    }

    #[test]
    fn any_text_is_judged(text in "(name: p\n|steps:\n|- |  |id: a|run: |\n|\\{|\\[|\"|&a |\\*a|é|---\n|\t){0,20}") {
        let lines = 1..=text.lines().count();
        prop_assert!(problems(&text).iter().all(|problem| problem.line.is_none_or(|line| lines.contains(&line))));
    }
}
