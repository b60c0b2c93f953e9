use std::env;
use std::path::PathBuf;

use super::{Facts, Manager, fill, run, user_home};

const SOCKET: &str = include_str!("../../../systemd/orchd.socket");
const SERVICE: &str = include_str!("../../../systemd/orchd.service");

pub struct Systemd;

impl Manager for Systemd {
    fn files(&self, facts: &Facts) -> anyhow::Result<Vec<(PathBuf, String)>> {
        let config = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let folder = config.unwrap_or(user_home()?.join(".config")).join("systemd/user");
        let environment = facts.environment.iter().map(|(name, value)| quote(&format!("{name}={value}")));
        let values = [
            ("SOCKET", facts.socket.replace('%', "%%")),
            ("COMMAND", command(&facts.program)),
            ("ENVIRONMENT", environment.collect::<Vec<_>>().join(" ")),
        ];
        let units = [("orchd.socket", SOCKET), ("orchd.service", SERVICE)];
        Ok(units.map(|(name, template)| (folder.join(name), fill(template, &values))).into())
    }

    fn reach(&self) -> anyhow::Result<()> {
        systemctl(&["show", "--property=Version"])
    }

    fn start(&self) -> anyhow::Result<()> {
        systemctl(&["enable", "--now", "orchd.socket"])
    }

    /// The service requires the socket, and so stops with it.
    fn stop(&self) -> anyhow::Result<()> {
        systemctl(&["disable", "--now", "orchd.socket"])
    }

    fn reload(&self) -> anyhow::Result<()> {
        systemctl(&["daemon-reload"])
    }

    fn is_loaded(&self) -> bool {
        self.is_active()
    }

    fn is_active(&self) -> bool {
        systemctl(&["is-active", "orchd.socket"]).is_ok()
    }

    fn advice(&self) -> Option<&'static str> {
        None
    }
}

fn systemctl(args: &[&str]) -> anyhow::Result<()> {
    run("systemctl", &[&["--user"], args].concat())
}

fn command(program: &str) -> String {
    // systemd takes these characters in an argument, but not in the program's own path.
    if program.contains(['\'', '"', '\\', '$']) {
        format!(r#"/bin/sh -c 'exec "$$0" serve' {}"#, quote(program).replace('$', "$$"))
    } else {
        format!("{} serve", quote(program))
    }
}

fn quote(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}
