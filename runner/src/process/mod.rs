//! The processes that a worker starts: running them, logging them and ending them.

mod children;
mod commands;
mod log;
mod output;
mod stop;
mod watchdog;

pub use children::Children;
pub use commands::{Captured, CommandRunner};
pub use log::AttemptLog;
pub use output::Stream;
pub use stop::{Deadline, StopSignal};
pub use watchdog::run_watchdog;
