use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;
use nix::unistd::getuid;

use super::{Facts, Manager, fill, plain, printed_by, run, user_home};

const AGENT: &str = include_str!("../../../launchd/orchd.plist");
const LABEL: &str = "orchd";
/// Well over the time that the daemon gives its last requests.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Launchd;

impl Manager for Launchd {
    fn files(&self, facts: &Facts) -> anyhow::Result<Vec<(PathBuf, String)>> {
        let entry =
            |(name, value): &(_, String)| format!("<key>{name}</key><string>{}</string>", escape(value));
        let environment = facts.environment.iter().map(entry).collect::<Vec<_>>().join("\n    ");
        Ok(vec![(
            plist()?,
            fill(AGENT, &[("PROGRAM", escape(&facts.program)), ("ENVIRONMENT", environment)]),
        )])
    }

    fn reach(&self) -> anyhow::Result<()> {
        run("launchctl", &["print", &domain()])
    }

    fn start(&self) -> anyhow::Result<()> {
        run("launchctl", &["bootstrap", &domain(), &plain(&plist()?)?])?;
        wait_until("start", || self.is_active())
    }

    fn stop(&self) -> anyhow::Result<()> {
        if !self.is_loaded() {
            return Ok(());
        }
        // This returns while the job is still on its way out, and until it is gone `bootstrap` fails.
        let asked = run("launchctl", &["bootout", &agent()]);
        wait_until("stop", || !self.is_loaded()).or_else(|late| asked.and(Err(late)))
    }

    /// launchd reads the file when the agent starts.
    fn reload(&self) -> anyhow::Result<()> {
        Ok(())
    }

    fn is_loaded(&self) -> bool {
        run("launchctl", &["print", &agent()]).is_ok()
    }

    /// A job stays loaded after `orchd stop`, and while it fails to start.
    fn is_active(&self) -> bool {
        // Apple documents these columns, but not what `print` says. The first is the pid of a running job.
        let jobs = printed_by("launchctl", &["list"]).unwrap_or_default();
        jobs.lines().any(|job| match job.split_whitespace().collect::<Vec<_>>()[..] {
            [pid, _, LABEL] => pid.parse::<u32>().is_ok(),
            _ => false,
        })
    }

    fn advice(&self) -> Option<&'static str> {
        Some(
            "macOS may keep a service out of Documents, Desktop, Downloads, iCloud Drive and other volumes. \
             If a project is there, run `orchd doctor` in it.",
        )
    }
}

fn wait_until(action: &str, is_done: impl Fn() -> bool) -> anyhow::Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !is_done() {
        ensure!(
            Instant::now() < deadline,
            "launchd did not {action} the service; `launchctl print {}` shows its state",
            agent()
        );
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

fn plist() -> anyhow::Result<PathBuf> {
    Ok(user_home()?.join("Library/LaunchAgents/orchd.plist"))
}

fn domain() -> String {
    format!("gui/{}", getuid())
}

fn agent() -> String {
    format!("{}/{LABEL}", domain())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
