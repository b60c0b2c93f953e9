//! What the handling of one event or call has at hand.

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use orchd_proto::event::Answer;
use orchd_proto::profile::Profile;
use orchd_proto::rpc::{self, Change};
use orchd_proto::settings::Settings;

use crate::error::Result;
use crate::policy::catalog::Catalog;
use crate::policy::redact::redact;
use crate::policy::session::{Memory, Session};
use crate::policy::text::gist;
use crate::project::{Config, Library, PipelineSet, Project, Stack};
use crate::store::Tx;

/// A project's files as they are for one event. Each part is read at most once.
pub struct Files {
    pub project: Arc<Project>,
    pub config: Arc<Config>,
    library: OnceCell<Arc<Library>>,
    pipelines: OnceCell<Arc<PipelineSet>>,
    stack: OnceCell<Arc<Stack>>,
}

impl Files {
    pub fn new(project: Arc<Project>) -> Self {
        Self {
            config: project.config(),
            project,
            library: OnceCell::new(),
            pipelines: OnceCell::new(),
            stack: OnceCell::new(),
        }
    }

    /// Reads the agents now, so that a slow folder does not hold up the one writer.
    pub fn with_agents(self) -> Self {
        self.library();
        self
    }

    /// The path that names the project.
    pub fn key(&self) -> &Path {
        &self.project.place.project
    }

    pub fn host(&self) -> &'static Profile {
        &crate::host::PROFILE
    }

    pub fn settings(&self) -> &Settings {
        &self.config.settings
    }

    pub fn library(&self) -> &Library {
        self.library.get_or_init(|| self.project.library())
    }

    pub fn catalog(&self) -> &Catalog {
        &self.library().catalog
    }

    pub fn pipelines(&self) -> &PipelineSet {
        self.pipelines.get_or_init(|| self.project.pipelines())
    }

    pub fn stack(&self) -> &Stack {
        self.stack.get_or_init(|| self.project.stack())
    }
}

/// One writing transaction.
pub struct Unit<'a> {
    pub tx: &'a Tx<'a>,
    pub now: Timestamp,
    event: &'a str,
    effects: RefCell<Effects>,
}

/// What must wait for the commit.
#[derive(Default)]
pub struct Effects {
    pub changes: Vec<Change>,
    pub scrub: bool,
}

impl<'a> Unit<'a> {
    pub fn new(tx: &'a Tx<'a>, event: &'a str, now: Timestamp) -> Self {
        Self { tx, now, event, effects: RefCell::default() }
    }

    pub fn announce(
        &self,
        project: Option<&Path>,
        session_id: Option<&str>,
        run_id: Option<&str>,
        summary: &str,
    ) {
        self.effects.borrow_mut().changes.push(Change {
            time: self.now,
            event: self.event.to_owned(),
            project: project.map(Path::to_owned),
            session_id: session_id.map(str::to_owned),
            run_id: run_id.map(str::to_owned),
            summary: gist(&redact(summary), 200),
        });
    }

    pub fn has_announced(&self) -> bool {
        !self.effects.borrow().changes.is_empty()
    }

    /// Has the log emptied after the commit, if a text that was kept verbatim holds a key.
    pub fn scrub_if_secret(&self, verbatim: &str) {
        self.effects.borrow_mut().scrub |= redact(verbatim) != verbatim;
    }

    pub fn into_effects(self) -> Effects {
        self.effects.into_inner()
    }
}

/// A transaction on behalf of one session.
pub struct Context<'a> {
    pub unit: &'a Unit<'a>,
    pub tx: &'a Tx<'a>,
    pub now: Timestamp,
    pub files: &'a Files,
    pub session: Session,
    /// Whether an answer will be heard. Without that, orchd only records facts.
    pub speaks: bool,
    pub answer: Answer,
}

impl<'a> Context<'a> {
    /// Loads the session, or creates it.
    pub fn open(unit: &'a Unit<'a>, files: &'a Files, session_id: &str, start_folder: &Path) -> Result<Self> {
        let session = match unit.tx.session(session_id)? {
            Some(session) => session,
            None => {
                let session = new_session(session_id, start_folder, files, unit.now);
                unit.tx.place_session(&session).map(|()| session)?
            }
        };
        Ok(Self { unit, tx: unit.tx, now: unit.now, files, session, speaks: true, answer: Answer::default() })
    }

    pub fn announce(&self, summary: &str) {
        self.unit.announce(Some(&self.session.view.project), Some(self.session.id()), None, summary);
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

fn new_session(id: &str, start_folder: &Path, files: &Files, now: Timestamp) -> Session {
    let place = &files.project.place;
    let view = rpc::Session {
        session_id: id.to_owned(),
        project: place.project.clone(),
        cwd: start_folder.to_owned(),
        git_remote: place.git_remote(),
        git_branch: place.git_branch(),
        started_at: now,
        last_event_at: now,
        ended_at: None,
        first_query: None,
        current_agent: None,
        domain: None,
        sprint: false,
        run_id: None,
        worker: None,
        events: 0,
        injected_bytes: 0,
    };
    let orchestration = files.settings().orchestration.clone();
    let current_agent = orchestration.current_agent.as_ref().and_then(|name| files.catalog().get(name));
    let (lineage, start_folder) = (id.to_owned(), start_folder.to_owned());
    let mut session =
        Session { view, lineage, start_folder, host_pid: None, orchestration, memory: Memory::default() };
    session.set_current_agent(current_agent);
    session
}
