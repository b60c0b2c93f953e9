//! The templates in a pipeline's steps.

mod command;
mod expression;
mod references;

use std::io;

use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, UndefinedBehavior};
use serde_json::Value;

pub use command::{check_command, quoted, render_command};
pub use expression::{evaluate, sole_expression};
pub use references::References;

use super::fence::fence;

const MAX_SOURCE_BYTES: usize = 64 * 1024;
const MAX_RENDERED_BYTES: usize = 1024 * 1024;
/// An instruction costs one, and so do about 64 bytes of data, so this bounds memory as well as time.
const FUEL: u64 = 80_000;

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(FUEL));
    environment.add_filter("fenced", |value: minijinja::Value| fence("pipeline input", &as_text(&value)));
    environment
}

fn as_text(value: &minijinja::Value) -> String {
    match value.kind() {
        ValueKind::String => value.to_string(),
        ValueKind::None | ValueKind::Undefined => String::new(),
        _ => serde_json::to_string(value).unwrap_or_else(|_| value.to_string()),
    }
}

fn describe(error: minijinja::Error) -> String {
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
            "task" | "run" | "vars" | "item" | "index" | "round" | "feedback" => {}
            unknown => {
                return Err(format!(
                    "unknown variable `{unknown}`: a template sees task, run, vars and steps \
                     (write steps[\"my-step\"] for an id with a hyphen)"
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
    show: impl Fn(String) -> String + Send + Sync + 'static,
) -> Result<String, String> {
    let mut environment = environment();
    environment.set_formatter(move |output, _, value| Ok(output.write_str(&show(as_text(value)))?));
    let template = environment.template_from_str(source).map_err(describe)?;
    let mut rendered = Bounded(Vec::new());
    template.render_captured_to(Serde(values), &mut rendered).map_err(|error| match error.kind() {
        minijinja::ErrorKind::WriteFailure => too_long(),
        _ => {
            let culprit = error.range().and_then(|range| source.get(range)).unwrap_or_default();
            format!("{} at `{culprit}`", describe(error))
        }
    })?;
    Ok(String::from_utf8_lossy(&rendered.0).into_owned())
}

fn too_long() -> String {
    format!("the result is over the limit of {} KiB", MAX_RENDERED_BYTES / 1024)
}

pub fn render(source: &str, values: &Value) -> Result<String, String> {
    render_with(source, values, |text| text)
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
        let values = json!({"task": "x".repeat(10_000)});
        let source = "{% for _ in range(1000) %}{{ task }}{% endfor %}";
        assert!(render(source, &values).unwrap_err().contains("limit"));
        assert!(render_command(source, &values).unwrap_err().contains("limit"));
        let nested = "{% for _ in range(1000) %}{% for _ in range(1000) %}{% endfor %}{% endfor %}";
        assert!(render(nested, &values).unwrap_err().contains("fuel"));
    }

    #[test]
    fn a_missing_value_is_named() {
        assert!(render("{{ vars.branch }}", &json!({"vars": {}})).unwrap_err().contains("branch"));
    }
}
