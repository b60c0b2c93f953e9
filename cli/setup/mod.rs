//! Registers orchd with the host and the service manager, and takes it out again.

pub mod binaries;
mod block;
pub mod files;
mod hooks;
mod install;
mod json_edit;
mod json_text;
mod ledger;
mod plan;
pub mod plugin;
pub mod purge;
mod remove;
mod scope_files;
pub mod service;

pub use install::{Extras, install};
pub use json_text::JsonText;
pub use ledger::Ledger;
pub use plan::Plan;
pub use remove::remove;
pub use scope_files::{Scope, ScopeFiles};
