//! orchd's tests, through the real binaries. Each has a private daemon.

mod check;
mod choice;
mod conversation;
mod faults;
mod files;
mod headless;
mod host;
mod host_words;
mod imports;
mod lab;
mod manual;
mod queries;
mod sandbox;
mod setup;
mod transactions;
mod transport;
mod views;
