//! Looks at the labelled issues, now and then.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use orchd_client::Error;
use orchd_proto::home::Home;
use orchd_proto::rpc::{NOT_FOUND, PipelineGet, RunCancel, RunSummaryGet};
use orchd_proto::settings::Runs;

use super::taken::{Stage, Start, TakenList};
use crate::daemon::Daemon;
use crate::github::{Cache, Checkout, GitHub, Issue, Trust, check_label, escaped};
use crate::issue::open_dependencies;
use crate::process::{Children, CommandRunner, own_program};
use crate::text::{one_line, sanitized};
use crate::workflows::Input;

/// An issue that was passed over is tried again when it changes, or after this long.
const TRY_AGAIN: Duration = Duration::from_secs(600);

pub struct LabelRequest {
    pub cwd: PathBuf,
    pub label: String,
    pub pipeline: String,
}

pub struct Tracker<'a> {
    request: &'a LabelRequest,
    children: &'a Children,
    settings: Runs,
    host: String,
    repository: String,
    /// Whether the pipeline's preflight reads the issue, and keeps its text.
    reads_the_issue: bool,
    /// Holds the list of the issues that were taken.
    dir: PathBuf,
    cache: tempfile::TempDir,
    passed_over: HashMap<u64, (Timestamp, Instant)>,
    /// The last line told of each issue, so that each is told once.
    told: HashMap<u64, String>,
}

enum Decision {
    Queued(String),
    /// A person has started one.
    HasRun(String),
    WaitsFor(String),
}

impl<'a> Tracker<'a> {
    pub fn new(request: &'a LabelRequest, children: &'a Children) -> anyhow::Result<Self> {
        // GitHub's filter reads a comma as "and", and takes an empty label for no filter.
        ensure!(
            !request.label.trim().is_empty() && !request.label.contains(','),
            "give one label, with no comma"
        );
        let (mut daemon, cwd) = (Daemon::connect()?, &request.cwd);
        let pipeline =
            daemon.call(&PipelineGet { cwd: cwd.clone(), name: request.pipeline.clone() })?.definition;
        let reads_the_issue = match Input::of(&mut daemon, cwd, &pipeline)? {
            Some(Input::Issue) => true,
            Some(Input::Task | Input::PullRequest) => bail!("{} does not work on issues", pipeline.name),
            None => false,
        };
        let settings = daemon.settings(cwd)?;
        let checkout = Checkout::locate(&CommandRunner::new(children, &settings, cwd.clone()), None)?;
        let (host, repository) = (checkout.host, checkout.repository.full_name);
        let dir = Home::from_env()?.dir().join("labels").join(&host).join(&repository);
        fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let (cache, passed_over, told) = (tempfile::tempdir()?, HashMap::new(), HashMap::new());
        Ok(Self {
            request,
            children,
            settings,
            host,
            repository,
            reads_the_issue,
            dir,
            cache,
            passed_over,
            told,
        })
    }

    /// Polls until the children are told to stop. A fault is told once, and the next look may do better.
    pub fn follow(&mut self, tell: &dyn Fn(String)) {
        let mut last_fault = None;
        loop {
            let pause = self.settings.poll_seconds.clamp(1, 86_400);
            let mut commands = CommandRunner::new(self.children, &self.settings, self.request.cwd.clone());
            commands.set_timeout(pause + 60);
            _ = commands.sleep(Duration::from_secs(pause));
            if self.children.stop.is_raised() {
                return;
            }
            let fault =
                self.poll(tell).err().map(|error| format!("Cannot read the labelled issues: {error:#}"));
            if let Some(text) = &fault
                && fault != last_fault
                && !self.children.stop.is_raised()
            {
                tell(sanitized(text).into_owned());
            }
            last_fault = fault;
        }
    }

    pub fn poll(&mut self, tell: &dyn Fn(String)) -> anyhow::Result<()> {
        let (settings, host) = (self.settings.clone(), self.host.clone());
        let commands = CommandRunner::new(self.children, &settings, self.request.cwd.clone());
        let github = GitHub::new(&commands, &host).with_cache(Cache(self.cache.path().to_owned()));
        let mut taken = TakenList::open(&self.dir, &commands)?;
        let mut daemon = Daemon::connect()?;
        for (number, entry) in taken.entries.clone() {
            let Stage::Starting(start) = &entry.stage else { continue };
            let line = match settle(&commands, &mut daemon, &mut taken, number, &entry.label, start) {
                Ok(None) => continue,
                Ok(Some(run_id)) => format!("is queued as {run_id}"),
                Err(error) => format!("is not queued yet: {error:#}"),
            };
            self.tell_once(number, line, tell);
        }

        let (repository, label) = (&self.repository, &self.request.label);
        let path = format!(
            "repos/{repository}/issues?state=open&sort=created&direction=asc&labels={}",
            escaped(label)
        );
        let mut issues: Vec<Issue> = github.list(&path)?;
        issues.retain(|issue| issue.pull_request.is_none() && issue.has_label(label));

        for (number, entry) in taken.entries.clone() {
            if let Stage::Queued { run_id, has_ended: false } = entry.stage
                && entry.label == *label
                && issues.iter().all(|issue| issue.number != number)
                && self.stop_if_withdrawn(&github, &mut daemon, number, &run_id, tell)?
            {
                taken.set(number, label, Stage::Queued { run_id, has_ended: true })?;
            }
        }

        for issue in &issues {
            let was_tried = |&(updated_at, at): &(Timestamp, Instant)| {
                updated_at == issue.updated_at && at.elapsed() < TRY_AGAIN
            };
            if taken.entries.contains_key(&issue.number)
                || self.passed_over.get(&issue.number).is_some_and(was_tried)
            {
                continue;
            }
            let line = match self.take(&commands, &github, &mut daemon, &mut taken, issue) {
                Ok(Decision::Queued(run_id)) => {
                    format!("is queued as {run_id}: {}", one_line(&issue.title, 80))
                }
                Ok(Decision::HasRun(run_id)) => format!("has a run already: {run_id}"),
                Ok(Decision::WaitsFor(others)) => format!("waits for {others}"),
                Err(error) if self.children.stop.is_raised() => return Err(error),
                Err(error) => {
                    self.passed_over.insert(issue.number, (issue.updated_at, Instant::now()));
                    format!("is passed over: {error:#}")
                }
            };
            self.tell_once(issue.number, line, tell);
        }
        Ok(())
    }

    fn tell_once(&mut self, number: u64, line: String, tell: &dyn Fn(String)) {
        if self.told.insert(number, line.clone()).as_ref() != Some(&line) {
            tell(sanitized(&format!("Issue {number} {line}")).into_owned());
        }
    }

    /// Returns whether the run has ended.
    fn stop_if_withdrawn(
        &self,
        github: &GitHub,
        daemon: &mut Daemon,
        number: u64,
        run_id: &str,
        tell: &dyn Fn(String),
    ) -> anyhow::Result<bool> {
        match daemon.call(&RunSummaryGet { run_id: run_id.to_owned() }) {
            Ok(run) if !run.status.has_ended() => {}
            Ok(_) | Err(Error::Rpc { code: NOT_FOUND, .. }) => return Ok(true),
            Err(error) => return Err(error.into()),
        }
        // A listing may lag, or skip an issue as its pages shift.
        let why = match github.find::<Issue>(&format!("repos/{}/issues/{number}", self.repository))? {
            None => "is gone",
            Some(issue) if !issue.is_in(&self.repository) => "was transferred",
            Some(issue) if !issue.is_open() => "was closed",
            Some(issue) if !issue.has_label(&self.request.label) => "has lost its label",
            Some(_) => return Ok(false),
        };
        daemon.call(&RunCancel { run_id: run_id.to_owned() })?;
        tell(format!("Issue {number} {why}, so {run_id} is cancelled."));
        Ok(true)
    }

    fn take(
        &self,
        commands: &CommandRunner,
        github: &GitHub,
        daemon: &mut Daemon,
        taken: &mut TakenList,
        issue: &Issue,
    ) -> anyhow::Result<Decision> {
        let LabelRequest { cwd, label, pipeline } = self.request;
        let start = Start { cwd: cwd.clone(), pipeline: pipeline.clone(), task: issue.html_url.clone() };
        if let Some(run) = start.run(daemon)? {
            taken.set(issue.number, label, Stage::Queued { run_id: run.run_id.clone(), has_ended: false })?;
            return Ok(Decision::HasRun(run.run_id));
        }
        let open = open_dependencies(github, &self.repository, issue)?;
        if !open.is_empty() {
            return Ok(Decision::WaitsFor(Vec::from_iter(open).join(", ")));
        }
        let trust = Trust::new(github, &self.settings.trusted_bots)?;
        check_label(github, &trust, &self.repository, issue, label)?;

        let mut command = Command::new(own_program()?);
        command.args(["run", "--queue"]);
        if self.reads_the_issue {
            // The preflight reads the issue anew, so it checks the label against the text that it keeps.
            command.arg(format!("--label={label}"));
        }
        taken.set(issue.number, label, Stage::Starting(start.clone()))?;
        let ended = commands.capture(command.args(["--", pipeline, &start.task]))?;
        let run_id = settle(commands, daemon, taken, issue.number, label, &start)?;
        Ok(Decision::Queued(run_id.with_context(|| ended.stderr.trim().to_owned())?))
    }
}

/// Notes what came of a start, however it ended. Returns its run, which is then in the queue.
fn settle(
    commands: &CommandRunner,
    daemon: &mut Daemon,
    taken: &mut TakenList,
    number: u64,
    label: &str,
    start: &Start,
) -> anyhow::Result<Option<String>> {
    let Some(run) = start.run(daemon)? else {
        taken.remove(number)?;
        return Ok(None);
    };
    // A run is made first, and then joins the queue.
    let has_begun = run.steps.iter().any(|step| !step.attempts.is_empty());
    if !run.queued && !has_begun && !run.status.has_ended() {
        let mut resume = Command::new(own_program()?);
        let ended = commands.capture(resume.args(["resume", "--queue", &run.run_id]))?;
        ensure!(ended.status.success(), "cannot queue {}: {}", run.run_id, ended.stderr.trim());
    }
    taken.set(number, label, Stage::Queued { run_id: run.run_id.clone(), has_ended: false })?;
    Ok(Some(run.run_id))
}
