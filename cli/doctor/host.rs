//! The host itself, and the settings and hooks that get in orchd's way.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Stdio;

use orchd_client::Connection;
use orchd_hosts::claude::registration::is_our_hook;
use orchd_hosts::claude::settings::{DISABLE_ALL_HOOKS, hook_entries};
use orchd_hosts::claude::{NAME, PROGRAM, version};
use orchd_hosts::headless_host;
use orchd_proto::home::Home;
use orchd_proto::host::Host;
use orchd_proto::rpc::{ConfigGet, PipelineList};

use super::report::Report;
use super::sources::Source;
use crate::output::one_line;

/// The version against which the tests run.
const TESTED: &str = include_str!("../../plugin/host-version").trim_ascii();

/// The hosts that the settings and the pipelines here give headless steps to.
pub fn in_use(daemon: &mut Connection, cwd: &Path) -> BTreeSet<Host> {
    // The checks of the settings and of the pipelines tell of a call that fails.
    let runs = daemon.call(&ConfigGet { cwd: cwd.into() }).ok().map(|config| config.settings.runs);
    let mut hosts = BTreeSet::from([runs.as_ref().map(|runs| runs.host).unwrap_or_default()]);
    hosts.extend(runs.and_then(|runs| runs.fallback_host));
    for entry in daemon.call(&PipelineList { cwd: cwd.into() }).into_iter().flat_map(|list| list.pipelines) {
        hosts.extend(entry.definition.steps.iter().filter_map(|step| step.host));
    }
    hosts
}

/// Makes the trials that come before a run, for a host that only does headless steps.
pub fn check_headless_host(report: &mut Report, host: Host) {
    let (name, mut installed) = (headless_host(host).name(), None);
    for mut trial in headless_host(host).trials(false) {
        let Ok(output) = trial.command.stdin(Stdio::null()).output() else {
            let message = format!(
                "`{}` is not on the PATH, and steps here need it",
                trial.command.get_program().display()
            );
            return report.fail("host", message, format!("install {name}"));
        };
        let (said, errors) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        if let Some(objection) = (trial.objection)(output.status.success(), &said, &errors) {
            return report.fail(
                "host",
                objection,
                format!("mend that, or give the steps on `{host}` another host"),
            );
        }
        installed = installed.or(version::in_output(&said).map(str::to_owned));
    }
    report.ok("host", format!("{name} {}", installed.unwrap_or_default()));
}

pub fn check_version(report: &mut Report, does_steps: bool) {
    match version::installed() {
        None if !does_steps => {
            report.ok("host", format!("{NAME} is not installed, and no step here needs it"))
        }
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
