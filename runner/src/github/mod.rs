//! GitHub's API, through `gh api`, which holds the user's sign-in. Nothing here knows of runs or steps.

mod address;
mod cache;
mod client;
mod label;
mod posts;
mod remotes;
mod response;
mod rules;
mod trust;
mod types;

pub use address::{Reference, Section};
pub use cache::Cache;
pub use client::{GitHub, default_host, escaped};
pub use label::check_label;
pub use posts::{MARKER, clipped, postable};
pub use remotes::{Checkout, HeadRemote, check_push};
pub use rules::{Push, Rule};
pub use trust::{Heard, Trust};
pub use types::{Comment, Issue, LineComment, MergeState, Pull, Repository, Review};
