use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::demo::{Narrator, Player, Script, Stage};
use crate::overview::paint::Line;
use crate::ui;

/// Slow enough to follow, and over in about fifteen seconds.
const WATCHED_SPEED: u32 = 30;
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("page").args(["port", "no_open", "allow_actions"]).multiple(true).requires("ui"))]
pub struct Args {
    /// Also show the sample in the dashboard, until Ctrl-C
    #[arg(long)]
    ui: bool,
    /// Print every brief whole
    #[arg(long)]
    full: bool,
    /// Play N times as fast as life [default: 30, or no pauses into a pipe]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    speed: Option<u32>,
    #[command(flatten)]
    dashboard: ui::Options,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Caught, so that the daemon is stopped and the scratch folder is removed.
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, interrupted.clone())?;
    }
    let wait_while = |is_early: &dyn Fn() -> bool| {
        while is_early() && !interrupted.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(20));
        }
        !interrupted.load(Ordering::Relaxed)
    };
    let speed = args.speed.or((args.ui || io::stdout().is_terminal()).then_some(WATCHED_SPEED));

    let mut script = Script::sample()?;
    script.scenes.retain(|scene| !(args.ui && scene.is_left_to_dashboard));
    let narrator = Narrator { is_full: args.full };
    narrator.opening()?;
    let stage = Stage::set(&script.files)?;
    let subject = ui::Subject::Sample { notice: notice(speed) };
    let dashboard = args.ui.then(|| ui::start(stage.home.clone(), &args.dashboard, subject)).transpose()?;
    if let Some(dashboard) = &dashboard {
        Line::default().print()?;
        dashboard.announce()?;
        dashboard.open()?;
    }

    let start = Instant::now();
    Player::new(&stage, &narrator)
        .play(&script, |time| wait_while(&|| speed.is_some_and(|speed| start.elapsed() < time / speed)))?;
    if interrupted.load(Ordering::Relaxed) {
        return Ok(ExitCode::from(INTERRUPTED));
    }
    match dashboard {
        Some(dashboard) => {
            Line::default().print()?;
            dashboard.announce()?;
            wait_while(&|| true);
        }
        None => narrator.next_steps()?,
    }
    Ok(ExitCode::SUCCESS)
}

fn notice(speed: Option<u32>) -> String {
    let pace = speed.filter(|speed| *speed > 1).map(|speed| format!(", played at {speed} times its speed"));
    format!("This is a made-up sample conversation{}.", pace.unwrap_or_default())
}
