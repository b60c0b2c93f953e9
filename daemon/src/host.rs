//! The one place that says which host the daemon's conversations run in.

pub use orchd_hosts::claude::hook::Payload;
pub use orchd_hosts::claude::{NAME, PROFILE, agent_file, paths, plugins, transcript};
pub use orchd_hosts::headless::AgentLimits;
pub use orchd_hosts::{headless_host, host_of_model};

/// Plain data, which a transaction may hold. The host itself can read files.
pub fn abilities(host: orchd_proto::host::Host) -> orchd_hosts::headless::Abilities {
    headless_host(host).abilities()
}
