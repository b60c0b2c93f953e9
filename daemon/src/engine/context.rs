//! A transaction on behalf of one session.

use std::path::Path;

use jiff::Timestamp;
use orchd_proto::event::Answer;

use super::facts::Facts;
use super::transaction::Transaction;
use crate::error::Result;
use crate::policy::ids::SessionId;
use crate::policy::session::{Memory, Overview, Session};
use crate::store::Tx;

pub struct Context<'a> {
    pub transaction: &'a Transaction<'a>,
    pub tx: &'a Tx<'a>,
    pub now: Timestamp,
    pub facts: &'a Facts,
    pub session: Session,
    /// Whether an answer will be heard. Without that, orchd only records facts.
    pub is_heard: bool,
    pub answer: Answer,
    /// The reports in this event that hold a secret, as they came. An execution keeps them redacted.
    pub verbatim_reports: Vec<String>,
}

impl<'a> Context<'a> {
    /// Loads the session, or creates it.
    pub fn open(transaction: &'a Transaction<'a>, session_id: &str, start_folder: &Path) -> Result<Self> {
        let facts = transaction.facts(start_folder)?;
        let session = match transaction.tx.session(session_id)? {
            Some(session) => session,
            None => {
                let session = new_session(session_id, start_folder, facts, transaction.now)?;
                transaction.tx.place_session(&session).map(|()| session)?
            }
        };
        Ok(Self {
            transaction,
            tx: transaction.tx,
            now: transaction.now,
            facts,
            session,
            is_heard: true,
            answer: Answer::default(),
            verbatim_reports: Vec::new(),
        })
    }

    pub fn announce(&self, summary: &str) {
        self.transaction.announce(Some(&self.session.view.project), Some(self.session.id()), None, summary);
    }

    pub fn count_injection(&mut self, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        self.session.view.injected_bytes += bytes as u64;
        self.tx.add_injection(&self.session, self.now, bytes)
    }

    pub fn close(mut self) -> Result<Answer> {
        self.session.view.last_event_at = self.session.view.last_event_at.max(self.now);
        self.tx.save_session(&self.session)?;
        Ok(self.answer)
    }
}

fn new_session(id: &str, start_folder: &Path, facts: &Facts, now: Timestamp) -> Result<Session> {
    let git = facts.git()?;
    let view = Overview {
        session_id: SessionId::new(id),
        project: facts.project.clone(),
        cwd: start_folder.to_owned(),
        git_remote: git.remote.clone(),
        git_branch: git.branch.clone(),
        started_at: now,
        last_event_at: now,
        ..Overview::default()
    };
    let orchestration = &facts.settings().orchestration;
    let current_agent = match &orchestration.current_agent {
        Some(name) => facts.catalog()?.get(name),
        None => None,
    };
    let (lineage, start_folder) = (SessionId::new(id), start_folder.to_owned());
    let mut session = Session {
        view,
        lineage,
        start_folder,
        host_pid: None,
        orchestration: orchestration.into(),
        memory: Memory::default(),
    };
    session.set_current_agent(current_agent);
    Ok(session)
}
