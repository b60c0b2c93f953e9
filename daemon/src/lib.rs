//! The daemon behind `orchd serve`. See docs/architecture.md for what each layer must not know.
#![doc(hidden)]

mod discover;
mod engine;
mod error;
mod host;
mod policy;
mod project;
mod server;
mod store;

pub use policy::arguments::whole_number;
pub use policy::fence::fence;
pub use policy::output::checked_output;
pub use policy::output::output_in;
pub use policy::redact::redact;
pub use policy::report::summary;
pub use policy::status_line::{StatedStatus, Statement, is_bare_status, statement, without_done_lines};
pub use policy::step_result::{MAX_SEND_BACKS, Shortfall};
pub use project::{agent_fields, read_text, test_command};
pub use server::*;
