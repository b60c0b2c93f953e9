//! The templates in a pipeline's steps.

mod command;
mod data;
mod expression;
mod references;

use std::io;

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior};
use serde_json::Value;

pub use command::{check_command, quoted, render_command};
pub use data::unavailable;
pub use expression::{evaluate, sole_expression};
pub use references::{Reach, References};

use self::data::{Data, Printer};
use super::fence::fence;
use super::output::numbers::AsPrinted;

const MAX_SOURCE_BYTES: usize = 64 * 1024;
const MAX_RENDERED_BYTES: usize = 32 << 20;
/// An instruction costs one, and so do about 64 bytes of data, so this bounds memory as well as time.
const FUEL: u64 = 80_000;
/// Large values get more, enough to pass each through a few filters and print it.
const BYTES_FOR_MORE_FUEL: usize = 2;

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment
}

fn environment_for(data: &Data) -> Environment<'static> {
    let mut environment = environment();
    environment.set_fuel(Some(FUEL + (data.bytes / BYTES_FOR_MORE_FUEL) as u64));
    let printer = data.printer.clone();
    environment.add_filter("fenced", move |value: minijinja::Value| {
        printer.text(&value).map(|text| fence("pipeline input", &text))
    });
    if data.printer.knows_spellings() {
        add_filters_that_keep_spellings(&mut environment, &data.printer);
    }
    environment
}

/// The engine's own filters of these names would print a number anew.
fn add_filters_that_keep_spellings(environment: &mut Environment, printer: &Printer) {
    let own = printer.clone();
    environment.add_filter("string", move |value: minijinja::Value| own.text(defined(&value)?));
    let own = printer.clone();
    environment.add_filter("join", move |list: minijinja::Value, glue: Option<String>| -> Result<_, Error> {
        let parts: Result<Vec<_>, _> = defined(&list)?.try_iter()?.map(|item| own.text(&item)).collect();
        Ok(parts?.join(&glue.unwrap_or_default()))
    });
    let own = printer.clone();
    environment.add_filter("tojson", move |value: minijinja::Value, indent: Rest<ValueOrKwargs>| {
        let json = own.json(defined(&value)?)?;
        let write = if indent.is_empty() { serde_json::to_string } else { serde_json::to_string_pretty };
        write(&AsPrinted(&json)).map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
    });
}

fn defined(value: &minijinja::Value) -> Result<&minijinja::Value, Error> {
    if value.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    Ok(value)
}

fn describe(error: Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()))
}

/// Checks a template's size, syntax and variables, and returns the steps that it refers to.
pub fn check(source: &str) -> Result<Vec<String>, String> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(format!("the template is over the limit of {} KiB", MAX_SOURCE_BYTES / 1024));
    }
    let mut steps = Vec::new();
    for path in References::checked_template(source)?.paths() {
        match path[0].as_str() {
            "steps" => steps.extend(path.get(1).cloned()),
            "task" | "run" | "vars" | "item" | "index" | "round" | "last_round" | "feedback" => {}
            unknown => {
                return Err(format!(
                    "unknown variable `{unknown}`: a template sees task, run, vars, steps, item, index, \
                     round, last_round and feedback (write steps[\"my-step\"] for an id with a hyphen)"
                ));
            }
        }
    }
    steps.dedup();
    Ok(steps)
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_RENDERED_BYTES {
            return Err(io::Error::other("too long"));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Renders `source`, with `show` giving the text for each printed value.
fn render_with(
    source: &str,
    values: &Value,
    show: impl Fn(String) -> Result<String, String> + Send + Sync + 'static,
) -> Result<String, String> {
    let data = Data::new(values);
    let mut environment = environment_for(&data);
    let Data { root, printer, .. } = data;
    environment.set_formatter(move |output, _, value| {
        let shown =
            show(printer.text(value)?).map_err(|fault| Error::new(ErrorKind::InvalidOperation, fault))?;
        Ok(output.write_str(&shown)?)
    });
    let template = environment.template_from_str(source).map_err(describe)?;
    let mut rendered = Bounded(Vec::new());
    template.render_captured_to(root, &mut rendered).map_err(|error| match error.kind() {
        ErrorKind::WriteFailure => too_long(),
        _ => {
            let culprit = error.range().and_then(|range| source.get(range)).unwrap_or_default();
            format!("{} at `{culprit}`", describe(error))
        }
    })?;
    Ok(String::from_utf8_lossy(&rendered.0).into_owned())
}

fn too_long() -> String {
    format!("the result is over the limit of {} MiB", MAX_RENDERED_BYTES >> 20)
}

pub fn render(source: &str, values: &Value) -> Result<String, String> {
    render_with(source, values, Ok)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_template_names_the_steps_that_it_reads() {
        assert_eq!(check("{{ task }} {{ steps.design.output.route }}").unwrap(), ["design"]);
        assert_eq!(check("{{ steps['ux-researcher'].report }}").unwrap(), ["ux-researcher"]);
        assert!(check("{{ tsak }}").unwrap_err().contains("`tsak`"));
        assert!(check("{{ task").is_err());
    }

    #[test]
    fn a_runaway_template_is_refused() {
        let values = json!({"task": "x".repeat(2 << 20)});
        let source = "{% for _ in range(1000) %}{{ task }}{% endfor %}";
        assert!(render(source, &values).unwrap_err().contains("limit"));
        assert!(render_command(source, &values).unwrap_err().contains("limit"));
        let nested = "{% for _ in range(1000) %}{% for _ in range(1000) %}{% endfor %}{% endfor %}";
        assert!(render(nested, &json!({})).unwrap_err().contains("fuel"));
    }

    #[test]
    fn numbers_are_printed_as_they_came_and_still_compute() {
        let values = crate::policy::output::numbers::parse(
            r#"{"vars": {"a": 1.10, "b": 1.1, "id": 123456789012345678901234, "all": [1.1, 1.10, 1e3, -0]}}"#,
        );
        for (source, expected) in [
            (
                "{{ vars.a }} {{ vars.b }} {{ vars.a | string }} {{ vars.a | default(0) }}",
                "1.10 1.1 1.10 1.10",
            ),
            ("{{ vars.id }} {{ vars.id + 1 }}", "123456789012345678901234 123456789012345678901235"),
            ("{{ vars.a > 1 }} {{ vars.a == vars.b }} {{ vars.a * 2 }}", "true true 2.2"),
            ("{{ vars.all }} {{ vars.all | tojson }}", "[1.1,1.10,1e3,-0] [1.1,1.10,1e3,-0]"),
            (
                "{% for n in vars.all %}{{ n }} {% endfor %}{{ vars.all | join('/') }}",
                "1.1 1.10 1e3 -0 1.1/1.10/1e3/-0",
            ),
            ("{{ vars.all | length }} {{ vars.all[-3] }} {{ 'a' in vars }}", "4 1.10 true"),
        ] {
            assert_eq!(render(source, &values).as_deref(), Ok(expected), "{source}");
        }
    }

    #[test]
    fn an_unavailable_value_fails_only_the_template_that_reads_it() {
        let values = json!({"vars": {"a": 1, "b": unavailable("it is too long")}});
        assert_eq!(render("{{ vars.a }}", &values).unwrap(), "1");
        for source in
            ["{{ vars.b }}", "{{ vars }}", "{{ vars.b.c | default(1) }}", "{% if vars.b %}{% endif %}"]
        {
            assert!(render(source, &values).unwrap_err().contains("it is too long"), "{source}");
        }
    }

    #[test]
    fn a_missing_value_is_named() {
        assert!(render("{{ vars.branch }}", &json!({"vars": {}})).unwrap_err().contains("branch"));
    }
}
