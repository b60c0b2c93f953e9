//! What a slash command answers.

use crate::error::Error;

pub enum Reply {
    /// Shown to the user, with no request to the model.
    ToUser(String),
    ToModel(String),
}

pub fn usage(form: &str) -> Error {
    Error::Invalid(format!("usage: {form}"))
}
