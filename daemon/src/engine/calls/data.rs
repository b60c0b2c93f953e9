use std::fs::{self, File};
use std::io::ErrorKind;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use jiff::Timestamp;
use orchd_proto::rpc::{
    Backup, Change, DaemonCheck, DataBackup, DataForget, Health, Method, Page, Removed, Scope,
};

use crate::engine::executor::{Call, Engine};
use crate::engine::report_files::subfolder_of;
use crate::error::{Error, Result};
use crate::project::{locate, reports};
use crate::store::Among;

impl Call for DaemonCheck {
    fn call(self, engine: &Engine) -> Result<Health> {
        engine.database.inspect(|tx| tx.health())
    }
}

impl Call for DataBackup {
    fn call(self, engine: &Engine) -> Result<Backup> {
        let (path, shown) = (&self.path, self.path.display());
        if path.is_relative() {
            return Err(Error::Invalid(format!("cannot back up to {shown}: give an absolute path")));
        }
        let file = File::create_new(path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Error::Conflict(format!("{shown} exists; name a new file")),
            _ => Error::Invalid(format!("cannot create {shown}: {error}")),
        })?;
        let copied = engine.database.copy_to(path).and_then(|()| Ok(file.metadata()?.len()));
        let bytes = copied.map_err(|error| {
            _ = fs::remove_file(path);
            error.context(format!("cannot back up to {shown}"))
        })?;
        Ok(Backup { path: self.path, bytes })
    }
}

impl Call for DataForget {
    fn call(self, engine: &Engine) -> Result<Removed> {
        let Scope { session_id, cwd } = self.scope;
        if session_id.is_some() == cwd.is_some() || cwd.as_ref().is_some_and(|cwd| cwd.is_relative()) {
            return Err(Error::Invalid("give either `session_id` or an absolute `cwd`".into()));
        }
        let project = cwd.map(|cwd| locate(&cwd).project);
        let name = project.as_ref().map(|project| project.to_string_lossy());
        let (removed, runs, sessions) = engine.database.write(|tx| {
            let sessions = match (&session_id, &project) {
                (Some(id), _) => tx.session(id)?.into_iter().collect(),
                (None, project) => tx.sessions(
                    &Among::Project(project.clone().unwrap_or_default()),
                    Page { limit: Some(u32::MAX), offset: None },
                )?,
            };
            let runs = tx.runs_to_forget(session_id.as_deref(), name.as_deref())?;
            for (run_id, status) in &runs {
                if status == "running" {
                    return Err(Error::Conflict(format!(
                        "run {run_id} is running; first run `orchd cancel {run_id}`"
                    )));
                }
                tx.forget_run(run_id)?;
            }
            let removed = tx.forget(session_id.as_deref(), name.as_deref())?;
            // A headless run counts as the session of its id, even if no agent has opened that.
            let names_a_run = runs.iter().any(|(run_id, _)| Some(run_id.as_str()) == session_id.as_deref());
            Ok((removed.max(u64::from(names_a_run)), runs, sessions))
        })?;
        engine.database.scrub()?;
        runs.iter().try_for_each(|(run_id, _)| engine.remove_run_folder(run_id))?;
        for session in &sessions {
            let folder = &session.start_folder;
            // A file is written a moment after the event that names it.
            let (from, until) = (session.view.started_at, SystemTime::from(session.view.last_event_at));
            let active = SystemTime::from(from)..=until + Duration::from_secs(5);
            reports::remove_session(folder, &subfolder_of(session.id()), active)
                .with_context(|| format!("cannot remove the reports under {}", folder.display()))?;
        }
        let (event, summary) = (Self::NAME.into(), format!("sessions forgotten: {removed}"));
        _ = engine.changes.send(Change {
            time: Timestamp::now(),
            event,
            project,
            session_id,
            run_id: None,
            summary,
        });
        Ok(Removed { removed })
    }
}
