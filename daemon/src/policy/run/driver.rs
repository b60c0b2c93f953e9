//! Who moves a run forward.

use orchd_proto::rpc;

use crate::policy::ids::SessionId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Driver {
    Conversation(SessionId),
    Worker(Worker),
}

/// A process that drives a run. Two containers may each have a worker of one pid, but not of one lock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Worker {
    pub pid: u32,
    /// The token of the lock file that it holds while it lives. A script may have none.
    pub lock: Option<u32>,
}

impl Driver {
    pub fn from_api(driver: rpc::Driver, lock: Option<u32>) -> Self {
        match driver {
            rpc::Driver::Session(id) => Self::Conversation(SessionId::new(id)),
            rpc::Driver::Worker(pid) => Self::Worker(Worker { pid, lock }),
        }
    }

    pub fn to_api(&self) -> rpc::Driver {
        match self {
            Self::Conversation(id) => rpc::Driver::Session(id.to_string()),
            Self::Worker(worker) => rpc::Driver::Worker(worker.pid),
        }
    }
}

impl super::Run {
    pub fn conversation(&self) -> Option<&SessionId> {
        match &self.progress.driver {
            Some(Driver::Conversation(id)) => Some(id),
            Some(Driver::Worker(_)) | None => None,
        }
    }

    pub fn worker(&self) -> Option<Worker> {
        match &self.progress.driver {
            Some(Driver::Worker(worker)) => Some(*worker),
            Some(Driver::Conversation(_)) | None => None,
        }
    }
}
