//! Finds what a caller names, or says that there is none.

use crate::error::{Error, Result};
use crate::policy::agent::Agent;
use crate::policy::catalog::Catalog;
use crate::policy::session::Session;
use crate::store::Tx;

pub fn known_session(tx: &Tx, id: &str) -> Result<Session> {
    tx.session(id)?.ok_or_else(|| Error::NotFound(format!("there is no session `{id}`")))
}

pub fn known_agent<'a>(catalog: &'a Catalog, name: &str) -> Result<&'a Agent> {
    catalog.get(name).ok_or_else(|| {
        let near = catalog.near_names(name).join(" or ");
        let hint = if near.is_empty() {
            "`orchd agents` lists them".to_owned()
        } else {
            format!("did you mean {near}?")
        };
        Error::NotFound(format!("there is no agent `{name}`; {hint}"))
    })
}
