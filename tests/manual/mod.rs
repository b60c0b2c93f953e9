//! The README and the pages of docs/: their links, their examples, and the tutorial as a reader follows it.

mod examples;
mod links;
mod page;
mod reader;
mod tutorial;
