//! A spawn: briefing it before it runs, and counting what really ran.

mod request;
mod result;

pub use request::requested;
pub use result::finished;
