//! What the query verbs share: which records they ask for, and how those read as text.

pub mod compliance;
pub mod graph;
pub mod listing;
pub mod logs;
pub mod period;
pub mod pipeline;
pub mod run;
pub mod runs;
pub mod scope;
pub mod settings;
pub mod steps;
pub mod words;
