//! The host itself, and the settings and hooks that get in orchd's way.

use std::path::Path;

use orchd_hosts::claude::registration::is_our_hook;
use orchd_hosts::claude::settings::{DISABLE_ALL_HOOKS, hook_entries};
use orchd_hosts::claude::{NAME, PROGRAM, version};
use orchd_proto::home::Home;

use super::report::Report;
use super::sources::Source;
use crate::output::one_line;

/// The version against which the tests run.
const TESTED: &str = include_str!("../../plugin/host-version").trim_ascii();

pub fn check_version(report: &mut Report) {
    match version::installed() {
        None => {
            let message = format!("`{PROGRAM}` is not on the PATH, and `orchd run` needs it");
            report.warn("host", message, format!("install {NAME}"));
        }
        Some(installed) if version::is_older(&installed, TESTED) => {
            let message =
                format!("{NAME} {installed} may lack events that orchd uses; it is tested with {TESTED}");
            report.warn("host", message, version::UPDATE_COMMAND);
        }
        Some(installed) => report.ok("host", format!("{NAME} {installed}")),
    }
}

pub fn check_settings(report: &mut Report, sources: &[Source]) {
    let deciding = sources.iter().find(|source| source.disables_hooks.is_some());
    if let Some(source) = deciding
        && source.disables_hooks == Some(true)
    {
        let fix = format!("remove {DISABLE_ALL_HOOKS} from {}", source.file.display());
        report.fail("hooks", format!("{NAME} runs no hooks here"), fix);
    }
    for source in sources.iter().filter(|source| !source.is_ignored) {
        for entry in hook_entries(&source.hooks) {
            if entry.may_rewrite_spawns()
                && !is_our_hook(entry.handler)
                && let Some(target) = entry.target()
            {
                let (target, file) = (one_line(target, 60), source.file.display());
                let message =
                    format!("`{target}` in {file} also sees Agent calls, and may overwrite a brief");
                let fix = "if it returns updatedInput, narrow its matcher; `orchd compliance` shows what really ran";
                report.warn("conflicts", message, fix);
            }
        }
    }
}

/// The host gives hooks these variables, which this shell need not have.
pub fn check_variables(report: &mut Report, sources: &[Source], home: &Home) {
    let set = |name: &str| {
        sources.iter().filter(|source| !source.is_ignored).find_map(|source| {
            let value = source.env.get(name)?;
            Some((value.as_str().map_or_else(|| value.to_string(), str::to_owned), source.file.display()))
        })
    };
    if let Some((value, file)) = set("ORCHD_DISABLE")
        && !["", "0", "false", "no"].contains(&value.to_lowercase().as_str())
    {
        report.fail("switch", format!("{file} sets ORCHD_DISABLE"), "remove it from that file's `env`");
    }
    if let Some((value, file)) = set("ORCHD_HOME")
        && !value.is_empty()
        && Path::new(&value) != home.dir()
    {
        let message =
            format!("{file} sets ORCHD_HOME to {value}, but this shell uses {}", home.dir().display());
        report.warn(
            "home",
            message,
            "set the same ORCHD_HOME in this shell, or remove it from that file's `env`",
        );
    }
}
