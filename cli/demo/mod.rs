//! `orchd demo`: a sample conversation, played through the real hook and a private daemon.

use std::time::Duration;

use anyhow::Context;
use orchd_hosts::claude::stand_in::{StandIn, Work};
use orchd_hosts::claude::{MODEL_NAME, PROFILE};
use orchd_proto::rpc::{ExecutionDetail, ExecutionGet, Handoff, HandoffList, Run, RunList, SessionGet};

mod narrator;
mod script;
mod stage;

pub use narrator::Narrator;
pub use script::Script;
use script::{Action, Spawn};
pub use stage::Stage;

const SESSION: &str = "sample";

pub struct Player<'a> {
    stage: &'a Stage,
    host: StandIn<'a>,
    narrator: &'a Narrator,
}

impl<'a> Player<'a> {
    pub fn new(stage: &'a Stage, narrator: &'a Narrator) -> Self {
        let host = StandIn::new(SESSION, &stage.project, Box::new(|payload| stage.hook(payload)));
        Self { stage, host, narrator }
    }

    /// Plays the script. `wait_until` gets each beat's time, and returns false to break off.
    pub fn play(mut self, script: &Script, wait_until: impl Fn(Duration) -> bool) -> anyhow::Result<()> {
        self.host.start_session()?;
        for (scene, number) in script.scenes.iter().zip(1..) {
            self.narrator.title(&format!("{number}. {}", scene.title))?;
            for beat in &scene.beats {
                if !wait_until(Duration::from_secs(beat.at.into())) {
                    return Ok(());
                }
                self.act(&beat.action, beat.at)?;
            }
        }
        // An end would pause a run that still waits for the viewer.
        if self.runs()?.iter().all(|run| run.status.has_ended()) {
            self.host.end_session()?;
        }
        let session = self.stage.call(&SessionGet { session_id: SESSION.into() })?;
        self.narrator.summary(&session, &self.handoffs()?, &self.runs()?)
    }

    fn act(&mut self, action: &Action, now: u32) -> anyhow::Result<()> {
        match action {
            Action::Prompt { text } => {
                self.host.prompt(text)?;
                self.narrator.user(text)
            }
            Action::Command { name, args } => {
                self.host.command(name, args)?;
                self.narrator.user(format!("/{name} {args}").trim_end())
            }
            Action::Spawn(spawn) => self.spawn(spawn, now),
            Action::Step { id, step, prompt } => {
                let run = self.runs()?.into_iter().next().context("the sample's pipeline did not start")?;
                let prompt =
                    format!("{prompt}\n\n[orchd-step {}/{}]", run.run_id, step.as_ref().unwrap_or(id));
                let subagent_type = PROFILE.words.default_type.to_owned();
                self.spawn(&Spawn { id: id.clone(), parent: None, subagent_type, prompt, quote: None }, now)
            }
            Action::Finish(finish) => {
                let work = Work { files: &finish.files, report: &finish.report, tokens: finish.tokens };
                let call = self.host.finish(&finish.id, work, now)?;
                let agent = self.execution(call)?;
                self.narrator.finished(&agent)?;
                let run =
                    self.runs()?.into_iter().find(|run| Some(&run.run_id) == agent.execution.run_id.as_ref());
                run.map_or(Ok(()), |run| self.narrator.turn_of(&run))
            }
            Action::Write { path } => self.narrator.wrote(path, self.host.write(None, path)?.as_deref()),
            Action::Stop { text } => self.host.stop(text),
        }
    }

    fn spawn(&mut self, spawn: &Spawn, now: u32) -> anyhow::Result<()> {
        let call =
            self.host.spawn(&spawn.id, spawn.parent.as_deref(), &spawn.subagent_type, &spawn.prompt, now)?;
        let agent = self.execution(call)?;
        let parent = agent.execution.parent.clone().map(|id| self.execution(id)).transpose()?;
        let caller = parent.as_ref().map_or(MODEL_NAME, |parent| &parent.execution.agent);
        self.narrator.spawned(spawn, caller, &agent)
    }

    fn execution(&self, id: String) -> anyhow::Result<ExecutionDetail> {
        self.stage.call(&ExecutionGet { id })
    }

    fn handoffs(&self) -> anyhow::Result<Vec<Handoff>> {
        Ok(self.stage.call(&HandoffList::default())?.handoffs)
    }

    fn runs(&self) -> anyhow::Result<Vec<Run>> {
        Ok(self.stage.call(&RunList::default())?.runs)
    }
}
