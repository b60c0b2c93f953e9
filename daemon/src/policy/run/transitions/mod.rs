//! What a driver or a person does to a run. A refusal is a sentence without its full stop.

mod begin;
mod finish;
mod halt;
mod record;
mod resume;

pub use begin::Start;
pub use record::Verdict;
