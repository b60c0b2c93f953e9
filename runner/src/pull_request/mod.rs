//! The steps that pipelines name with `uses: pr.*`. They take a pull request to where a person can merge it.

mod branch;
mod checks;
mod fix;
mod look;
mod merge_state;
mod perform;
mod preflight;
mod push;
mod requests;
mod step;
mod watch;
mod workflow;

pub use perform::perform;
pub use requests::{Discussion, Objection};
pub use step::{Phase, PullStep, Target, notes};
pub use workflow::PullWorkflow;
