//! All that the engine does with runs. The rest of the engine uses only what is exported here.

mod binding;
mod command_steps;
mod commands;
mod conversation;
mod hosts;
mod listing_calls;
mod liveness;
mod model_pipelines;
mod outline;
mod pipeline_calls;
mod pipelines;
mod queue_calls;
mod run_calls;
mod starting;
mod state;
mod steps;
mod worker_calls;
mod worker_steps;

pub use binding::{Binding, bind, with_verbatim_reports};
pub use command_steps::{
    background_command_ended, command_backgrounded, command_finished, command_requested,
};
pub use commands::{approve_command, cancel_command, reject_command, run_command, status_lines};
pub use conversation::{
    is_under_way, lift_suspension, move_to_successor, plan, remind, require_run, stop_reminding, suspend,
};
pub use state::expand_prefix;
pub use steps::{StepInRun, follow, reject_output, step_brief};
