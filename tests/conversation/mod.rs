//! What orchd does with a conversation's events. The test plays the host, through the real hook.

mod background;
mod briefs;
mod compliance;
mod day;
mod driving;
mod executions;
mod guard;
mod guidance;
mod handoffs;
mod loops;
mod orders;
pub mod player;
pub mod reports;
mod resumed;
mod roles;
mod runs;
mod sessions;
mod staging;
mod steps;
mod traces;
