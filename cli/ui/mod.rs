//! The dashboard's web server: a client of the daemon, in the user's own process and environment.

use std::io::{self, IsTerminal};
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, anyhow, ensure};
use orchd_proto::home::Home;

use crate::headless::answer::is_a_person_present;
use crate::overview::paint::{BOLD, DIM, Line, PLAIN};
use access::{Access, Right};
use backend::Backend;

mod access;
mod actions;
mod attempts;
mod backend;
mod diff;
mod link;
mod routes;

#[derive(clap::Args)]
pub struct Options {
    /// The dashboard's port on 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Print the dashboard's address without opening a browser
    #[arg(long)]
    no_open: bool,
    /// Also print an address that may approve, reject, resume and cancel
    #[arg(long)]
    allow_actions: bool,
}

/// Whose work the dashboard shows.
#[derive(Clone)]
pub enum Subject {
    User,
    /// That of `orchd demo`. Every page shows the notice.
    Sample {
        notice: String,
    },
}

pub struct Dashboard {
    access: Arc<Access>,
    opens_browser: bool,
    prints_acting_address: bool,
    server: JoinHandle<io::Result<()>>,
}

/// Serves the dashboard until the process ends.
pub fn start(home: Home, options: &Options, subject: Subject) -> anyhow::Result<Dashboard> {
    ensure!(
        !options.allow_actions || is_a_person_present(),
        "--allow-actions needs a terminal, since an approval is answered by a person; \
         over SSH, use `ssh -t`. Without that flag the dashboard only reads"
    );
    let port = options.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| {
        format!("cannot listen on 127.0.0.1:{port}; choose another --port, or leave it out")
    })?;
    listener.set_nonblocking(true)?;
    let access = Arc::new(Access::new(listener.local_addr()?.port())?);

    let link = link::watch(&home);
    let app = access.protect(|right| {
        routes::router(Backend { home: home.clone(), link: link.clone(), subject: subject.clone(), right })
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let server = thread::spawn(move || {
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, app).await })
    });
    let opens_browser = !options.no_open && io::stdout().is_terminal();
    Ok(Dashboard { access, opens_browser, prints_acting_address: options.allow_actions, server })
}

impl Dashboard {
    pub fn announce(&self) -> anyhow::Result<()> {
        Line::of(PLAIN, "Dashboard: ").and(BOLD, self.access.address(Right::Read)).print()?;
        Line::of(
            DIM,
            "It only reads. Keep it private: it opens your agents' briefs and reports. Ctrl-C stops.",
        )
        .print()?;
        if !self.prints_acting_address {
            return Ok(());
        }
        Line::of(PLAIN, "Dashboard with actions: ").and(BOLD, self.access.address(Right::Act)).print()?;
        Line::of(DIM, "Whoever has this one can approve, reject, resume and cancel as you.").print()
    }

    /// Opens a browser for a person at a terminal.
    pub fn open(&self) -> anyhow::Result<()> {
        if !self.opens_browser {
            return Ok(());
        }
        let right = if is_a_person_present() { Right::Act } else { Right::Read };
        let mut opener = Command::new(if cfg!(target_os = "macos") { "open" } else { "xdg-open" });
        opener.arg(self.access.single_use_address(right)?);
        opener.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // Without a browser, the printed address still serves.
        thread::spawn(move || opener.process_group(0).status());
        Ok(())
    }

    pub fn wait(self) -> anyhow::Result<()> {
        Ok(self.server.join().map_err(|_| anyhow!("the dashboard's server crashed"))??)
    }
}
