//! Templates of shell commands, whose values must stay data.

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex::{Captures, Regex};
use serde_json::Value;

use super::{MAX_RENDERED_BYTES, check, render_with, too_long};
use crate::policy::shell::holes::{HOLE, Hazard, Hole, Quoting, holes};

/// A raw block, a printed value, a statement or a comment.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let raw = r"\{%[-+]?\s*raw\s*[-+]?%\}(?<raw>.*?)\{%[-+]?\s*endraw\s*[-+]?%\}";
    let inside = r#"(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|.)*?"#;
    let pattern = format!(r"(?s){raw}|(?<value>\{{\{{{inside}\}}\}})|\{{%{inside}%\}}|\{{#.*?#\}}");
    Regex::new(&pattern).expect("a valid pattern")
});

fn refusal(hazard: Hazard) -> String {
    let fault = match hazard {
        Hazard::Script => "a value in a script for `eval`, `trap` or `sh -c` would not stay plain text",
        Hazard::Arithmetic => "a value in arithmetic would not stay plain text",
        Hazard::HereDocument => "a value in a here-document would not stay plain text",
        Hazard::DollarQuotes => "a value inside `$'...'` would change how the text around it is read",
        Hazard::Unreadable => "the shell syntax around a value cannot be read, so it cannot be quoted",
    };
    format!("{fault}; pass it as an argument instead, or through the step's `env`")
}

/// [`check`], and that every value stands where it stays data.
pub fn check_command(source: &str) -> Result<Vec<String>, String> {
    let steps = check(source)?;
    if !source.contains("{{") {
        return Ok(steps);
    }
    let source = source.replace(HOLE, "");
    let outline = TAG.replace_all(&source, |tag: &Captures| match (tag.name("raw"), tag.name("value")) {
        (Some(raw), _) => raw.as_str().to_owned(),
        (None, Some(_)) => HOLE.to_string(),
        (None, None) => String::new(),
    });
    // The outline holds every branch at once, which need not be a script. Rendering reads the real one.
    let has_branches = source.contains("{%");
    let holes = holes(&outline).ok_or_else(|| refusal(Hazard::Unreadable))?;
    let mut hazards = holes.iter().filter_map(|hole| hole.hazard);
    match hazards.find(|hazard| *hazard != Hazard::Unreadable || !has_branches) {
        Some(hazard) => Err(refusal(hazard)),
        None => Ok(steps),
    }
}

/// Each value is assigned to a variable first, and the command holds only references to these,
/// so no value is ever parsed as shell code.
pub fn render_command(source: &str, values: &Value) -> Result<String, String> {
    let assigned = Arc::new(Mutex::new(Assignments::default()));
    let sink = Arc::clone(&assigned);
    let command = render_with(&source.replace(HOLE, ""), values, move |text| {
        sink.lock().add(&text)?;
        Ok(HOLE.to_string())
    })?;
    let Assignments { mut script, count } = std::mem::take(&mut *assigned.lock());
    let command = command.trim();
    let holes = holes(command).ok_or_else(|| refusal(Hazard::Unreadable))?;
    if holes.len() != count {
        return Err("a filter block drops or repeats a value; use the filter on the value itself".to_owned());
    }
    let mut copied_until = 0;
    for (hole, number) in holes.iter().zip(1..) {
        if let Some(hazard) = hole.hazard {
            return Err(refusal(hazard));
        }
        push_text_before(&mut script, &command[copied_until..hole.offset], hole);
        script += &match hole.quoting {
            Quoting::Bare => format!("\"${{orchd_{number}}}\""),
            Quoting::Single => format!("'\"${{orchd_{number}}}\"'"),
            Quoting::Double => format!("${{orchd_{number}}}"),
        };
        copied_until = hole.offset + HOLE.len_utf8();
    }
    Ok(script + &command[copied_until..])
}

/// A `$` or a backslash right before a value would act on the reference, so it is made plain text.
fn push_text_before(script: &mut String, text: &str, hole: &Hole) {
    if hole.follows_dollar {
        *script += text.strip_suffix('$').unwrap_or(text);
        *script += r"\$";
        return;
    }
    *script += text;
    let backslashes = text.len() - text.trim_end_matches('\\').len();
    if hole.quoting != Quoting::Single && backslashes % 2 == 1 {
        script.push('\\');
    }
}

#[derive(Default)]
struct Assignments {
    script: String,
    count: usize,
}

impl Assignments {
    fn add(&mut self, value: &str) -> Result<(), String> {
        if value.contains(HOLE) {
            return Err("the value holds a NUL, which no shell can pass on".to_owned());
        }
        if self.script.len() + value.len() > MAX_RENDERED_BYTES {
            return Err(too_long());
        }
        self.count += 1;
        self.script += &format!("orchd_{}={}; ", self.count, quoted(value));
        Ok(())
    }
}

pub fn quoted(value: &str) -> String {
    format!("'{}'", value.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::policy::seeded;

    /// Each with what it prints. `@` stands for the value.
    const COMMANDS: &[(&str, &str)] = &[
        ("# Don't split it.\nprintf '[%s]' @ \"a @\" 'b @' é@é", "[@][a @][b @][é@é]"),
        (r#"printf '[%s]' "$(printf %s @)" "$(printf %s "it's @")""#, "[@][it's @]"),
        (r#"printf '[%s]' "`printf %s @`""#, "[@]"),
        ("cat <<END\nit's\nEND\nprintf '[%s]' @", "it's\n[@]"),
        ("cat <<-'A B' | tr a b\n\t\"a\n\tA B\nprintf '[%s]' '@'", "\"b\n[@]"),
        (r#"printf '[%s]' "$(case a in a) printf %s @;; esac) @""#, "[@ @]"),
        (r#"printf '[%s]' "cost $@" $@ "C:\@" \@ "\\@""#, r"[cost $@][$@][C:\@][\@][\@]"),
        (r#"a=1; printf '[%s]' "$a@" ${unset:-@} "${unset:-@}" a#@"#, "[1@][@][@][a#@]"),
        ("v=@; for w in @ \"$v\"; do printf '[%s]' \"$w\"; done # @", "[@][@]"),
        ("f() { [ @ = \"$1\" ] && printf same; }; f @", "same"),
        (r#"sh -c 'printf "[%s]" "$1"' sh @"#, "[@]"),
        ("case @ in @) printf same;; esac", "same"),
    ];

    proptest! {
        #![proptest_config(seeded(12))]

        #[test]
        fn a_value_reaches_a_command_as_one_word(value in "[a-z'\"$`();|&*\\\\ \n#]{0,16}x") {
            for (command, expected) in COMMANDS {
                let source = command.replace('@', "{{ task }}");
                prop_assert_eq!(check_command(&source), Ok(Vec::new()), "{}", source);
                let script = render_command(&source, &json!({"task": value})).unwrap();
                for shell in ["sh", "bash"] {
                    let printed = Command::new(shell).args(["-c", &script]).output().unwrap().stdout;
                    prop_assert_eq!(String::from_utf8(printed).unwrap(), expected.replace('@', &value), "{}", script);
                }
            }
        }
    }

    #[test]
    fn a_value_is_refused_where_a_shell_would_evaluate_it() {
        let refused = [
            r#"sh -c "echo @""#,
            "cd a && /bin/bash -lc @",
            r#"bash -euo pipefail -c "echo @""#,
            r#"bash --norc -c -e -- 'echo '"@""#,
            r#"true && bash 2>log -c "echo @""#,
            r#"find . -exec "sh" -c 'echo @' ';'"#,
            r#""$SHELL" -c "$(echo @)""#,
            "eval echo @",
            r#"eval "true; echo @""#,
            "if true; then command eval \\\n @; fi",
            "trap 'rm @' EXIT",
            "echo $(( @ + 1 ))",
            "echo $(( (1) + @ ))",
            "(( @ > 1 ))",
            "for ((i = 0; i < @; i++)); do :; done",
            "[[ @ -gt 0 ]]",
            "[[ -n a && 1 -lt \"@\" ]]",
            "echo ${list[@]}",
            r"printf %s $'a\t@\n'",
            "cat <<'END'\n@\nEND",
            "cat <<END\na $HOME @\nEND",
            "echo \"@",
        ];
        let accepted = [
            r#"sh -c 'echo "$1"' sh @"#,
            "bash -e script.sh -c @",
            "cat > @ <<END\ntext\nEND\necho @",
            "cat <<END > @\ntext\nEND",
            "cat <<END | grep @ && echo @\ntext\nEND",
            "./evaluate @; [[ @ = a ]]; npm run eval @",
            "[ @ -gt 0 ] && test -e @/a || echo $(( $(wc -l < @) + 1 ))",
            "[ -d @/a -a @ != b ]; [ @ ]",
            "for ((i = 0; i < 2; i++)); do echo @; done",
            "export A=@ B=\"@\"; git log @..HEAD --format=%s 2>&1 >> @.log",
            "while read -r line; do echo \"$line\" @; done < @",
            "grep a <<< @ & wait",
            "curl -d '{\"a\": \"@\"}' \\\n  \"http://localhost/@?a=1&b=@\"",
            "@ --flag=@",
        ];
        let mut wrong = Vec::new();
        for (commands, is_safe) in [(&refused[..], false), (&accepted[..], true)] {
            for command in commands {
                let source = command.replace('@', "{{ task }}");
                let rendered = render_command(&source, &json!({"task": "a"}));
                if check_command(&source).is_ok() != is_safe || rendered.is_ok() != is_safe {
                    wrong.push((command, rendered));
                }
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    }

    #[test]
    fn only_printed_values_count_and_the_rendered_branch_decides() {
        assert!(
            check_command("sh -c '{% raw %}docker ps --format {{.ID}}{% endraw %}' {# {{ task }} #}").is_ok()
        );
        let source = "{% if task == 'a' %}echo{% else %}eval{% endif %} {{ task }}";
        assert!(render_command(source, &json!({"task": "a"})).is_ok());
        assert!(render_command(source, &json!({"task": "b"})).unwrap_err().contains("`eval`"));
    }

    #[test]
    fn a_nul_is_refused_and_not_dropped() {
        assert!(render_command("echo {{ task }}", &json!({"task": "a\0b"})).unwrap_err().contains("NUL"));
    }
}
