//! The processes that a worker starts: running them, logging them and ending them.

mod children;
mod clock;
mod commands;
mod leftovers;
mod log;
mod output;
mod program;
mod roll;
mod stop;
mod sweep;
mod watchdog;

pub use children::Children;
pub use clock::{AwakeInstant, take_time_asleep};
pub use commands::{Captured, CommandRunner};
pub use log::AttemptLog;
pub use output::Stream;
pub use program::{own_program, remember_own_program};
pub use roll::end_orphans;
pub use watchdog::run_watchdog;
