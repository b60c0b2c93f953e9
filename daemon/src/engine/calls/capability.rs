use std::path::PathBuf;

use orchd_proto::rpc::{
    Capabilities, Capability, CapabilityFind, CapabilityList, CapabilityRegister, CapabilityRemove, Method,
    Removed,
};

use super::agent::DEFAULT_MATCHES;
use crate::engine::executor::{Call, Engine};
use crate::error::{Error, Result};

fn project_of(engine: &Engine, cwd: Option<PathBuf>) -> Result<Option<PathBuf>> {
    cwd.map(|cwd| Ok(engine.files(&cwd)?.key().to_owned())).transpose()
}

impl Call for CapabilityRegister {
    fn call(self, engine: &Engine) -> Result<Capability> {
        if self.capability.name.trim().is_empty() {
            return Err(Error::Invalid("a capability needs a name".into()));
        }
        let project = project_of(engine, self.cwd)?;
        engine.commit(Self::NAME, |transaction| {
            transaction.tx.save_capability(project.as_deref(), &self.capability)
        })?;
        Ok(self.capability)
    }
}

impl Call for CapabilityRemove {
    fn call(self, engine: &Engine) -> Result<Removed> {
        let project = project_of(engine, self.cwd)?;
        let removed = engine.commit(Self::NAME, |transaction| {
            transaction.tx.remove_capability(project.as_deref(), &self.name)
        })?;
        Ok(Removed { removed: removed as u64 })
    }
}

impl Call for CapabilityList {
    fn call(self, engine: &Engine) -> Result<Capabilities> {
        let files = engine.files(&self.cwd)?;
        let registered = engine.database.read(|tx| tx.capabilities(files.key()))?;
        let mut capabilities = files.catalog().capabilities(&registered);
        capabilities.retain(|entry| {
            self.kind.is_none_or(|kind| entry.capability.kind == kind)
                && self
                    .category
                    .as_ref()
                    .is_none_or(|category| entry.capability.category.eq_ignore_ascii_case(category))
        });
        Ok(Capabilities { capabilities })
    }
}

impl Call for CapabilityFind {
    fn call(self, engine: &Engine) -> Result<Capabilities> {
        let files = engine.files(&self.cwd)?;
        let registered = engine.database.read(|tx| tx.capabilities(files.key()))?;
        let limit = self.limit.unwrap_or(DEFAULT_MATCHES);
        Ok(Capabilities {
            capabilities: files.catalog().find_capabilities(&registered, &self.query, self.kind, limit),
        })
    }
}
