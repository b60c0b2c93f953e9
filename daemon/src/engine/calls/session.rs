use orchd_proto::event::TaskState;
use orchd_proto::rpc::{
    self, Caller, CallerGet, Config, ConfigGet, DetectedDirectives, DirectiveDetect, DirectiveFormat,
    ExecutionStatus, Method, ProjectList, Projects, ProtocolGet, SessionDetail, SessionGet, SessionList,
    SessionUpdate, Sessions, Text,
};

use crate::engine::executor::{Call, Engine};
use crate::engine::lookup::{known_agent, known_session};
use crate::error::{Error, Result};
use crate::policy::execution::Execution;
use crate::policy::search::Query;
use crate::policy::session::Session;
use crate::policy::{directive, guidance};
use crate::store::{Among, Period, Tx, page_of};

pub(super) fn view(tx: &Tx, session: Session) -> Result<rpc::Session> {
    let run_id = tx.run_status_of(session.id())?.map(|(id, _)| id.to_string());
    let has_ended = tx.session_has_ended(session.id())?;
    Ok(session.into_api(run_id, has_ended))
}

/// Adds what a status line has no time to read.
fn full_view(tx: &Tx, session: Session) -> Result<rpc::Session> {
    let mut view = view(tx, session)?;
    view.failures = tx.failures_of_session(&view.session_id)?;
    Ok(view)
}

impl Call for SessionGet {
    fn call(self, engine: &Engine) -> Result<SessionDetail> {
        let id = &self.session_id;
        engine.notice_departed_hosts_among(&Among::Session(id.clone()));
        engine.database.read(|tx| {
            let session = known_session(tx, id)?;
            let executions = Execution::views(&tx.executions_of_session(id)?);
            let mut completed: Vec<_> = executions
                .iter()
                .filter(|execution| execution.status == ExecutionStatus::Completed)
                .collect();
            completed.sort_by_key(|execution| execution.ended_at);
            Ok(SessionDetail {
                orchestration: match session.view.ended_at {
                    Some(_) => (&session.orchestration).into(),
                    None => engine.files(&session.start_folder)?.settings().orchestration.clone(),
                },
                session: full_view(tx, session)?,
                handoff_chain: completed.into_iter().map(|execution| execution.agent.clone()).collect(),
                executions,
                orchestration_compliance: tx.compliance(&Period {
                    among: Among::Session(id.clone()),
                    since: None,
                    until: None,
                })?,
                direct_writes: tx.direct_writes(id)?,
                pending_tasks: tx.tasks(id, TaskState::Pending)?,
                completed_tasks: tx.tasks(id, TaskState::Completed)?,
                continuation: tx.loop_of(id)?.map(|found| found.view()),
            })
        })
    }
}

impl Call for SessionList {
    fn call(self, engine: &Engine) -> Result<Sessions> {
        let (among, query) = (engine.among_project(self.cwd)?, Query::parse(self.query.as_deref())?);
        engine.notice_departed_hosts_among(&among);
        engine.database.read(|tx| {
            let ids = tx.find_sessions(&among, &self.states, query.as_ref())?;
            let on_the_page = tx.sessions_with_ids(page_of(&ids, self.page))?;
            let sessions =
                on_the_page.into_iter().map(|session| full_view(tx, session)).collect::<Result<_>>()?;
            Ok(Sessions { sessions, total: ids.len() as u64 })
        })
    }
}

impl Call for ProjectList {
    fn call(self, engine: &Engine) -> Result<Projects> {
        Ok(Projects { projects: engine.database.read(|tx| tx.projects())? })
    }
}

impl Call for SessionUpdate {
    fn call(self, engine: &Engine) -> Result<SessionDetail> {
        engine.commit(Self::NAME, |transaction| {
            let mut session = known_session(transaction.tx, &self.session_id)?;
            match self.current_agent.as_deref() {
                Some("") => session.switch_agent(None),
                Some(name) => {
                    let catalog = transaction.facts(&session.start_folder)?.catalog()?;
                    session.switch_agent(Some(known_agent(catalog, name)?));
                }
                None => {}
            }
            session.switch_sprint(self.sprint.unwrap_or(session.view.sprint));
            transaction.announce(Some(&session.view.project), Some(session.id()), None, "session changed");
            transaction.tx.save_session(&session)
        })?;
        SessionGet { session_id: self.session_id }.call(engine)
    }
}

impl Call for CallerGet {
    fn call(self, engine: &Engine) -> Result<Caller> {
        let caller = engine.database.read(|tx| tx.caller(&self.tool_use_id))?;
        caller.ok_or_else(|| Error::NotFound(format!("no hook announced the call `{}`", self.tool_use_id)))
    }
}

impl Call for ConfigGet {
    fn call(self, engine: &Engine) -> Result<Config> {
        let files = engine.files(&self.cwd)?;
        let (origins, problems) = (files.config.origins.clone(), files.config.problems.clone());
        Ok(Config { project: files.key().to_owned(), settings: files.settings().clone(), origins, problems })
    }
}

impl Call for ProtocolGet {
    fn call(self, engine: &Engine) -> Result<Text> {
        Ok(Text { text: guidance::protocol(engine.files(&self.cwd)?.settings()) })
    }
}

impl Call for DirectiveFormat {
    fn call(self, _: &Engine) -> Result<Text> {
        Ok(Text { text: directive::format(self.kind, None, &self.body) })
    }
}

impl Call for DirectiveDetect {
    fn call(self, _: &Engine) -> Result<DetectedDirectives> {
        Ok(DetectedDirectives { kinds: directive::detect(&self.text) })
    }
}
