//! The one place that says which host the daemon's conversations run in.

pub use orchd_hosts::claude::hook::Payload;
pub use orchd_hosts::claude::{NAME, PROFILE, agent_file, paths, plugins, transcript};
pub use orchd_hosts::headless::AgentLimits;
pub use orchd_hosts::{headless_host, host_of_model};
