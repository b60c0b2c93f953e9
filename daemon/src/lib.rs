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

pub use policy::output::output_in;
pub use policy::redact::redact;
pub use policy::report::verdict;
pub use project::read_text;
pub use server::*;
