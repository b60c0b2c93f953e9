//! The commands that go on where the daemon cannot know them, as when a worker refuses a resume.
//!
//! For an attempt that stops short, the daemon makes the commands from its `obstacle`.

use std::fmt;

use crate::text::quoted;

#[derive(Debug)]
pub enum Remedy {
    Resume,
    /// Resume, although files of finished steps are gone.
    ResumeAnyway,
    Redo {
        step: String,
    },
    /// `set` names the values to give, such as `plan_file=PATH`.
    MarkComplete {
        step: String,
        set: Vec<String>,
    },
    StartAgain {
        pipeline: String,
        input: String,
    },
}

impl Remedy {
    pub fn command(&self, run_id: &str) -> String {
        match self {
            Self::Resume => format!("orchd resume {run_id}"),
            Self::ResumeAnyway => format!("orchd resume {run_id} --force"),
            Self::Redo { step } => format!("orchd resume {run_id} --from {}", quoted(step)),
            Self::MarkComplete { step, set } => {
                let values: String = set.iter().map(|value| format!(" --set {value}")).collect();
                format!("orchd resume {run_id} --mark-complete {}{values}", quoted(step))
            }
            Self::StartAgain { pipeline, input } => {
                format!("orchd run {} {}", quoted(pipeline), quoted(input))
            }
        }
    }
}

/// Why a worker cannot go on with a run, and the commands of which any one would.
#[derive(Debug, thiserror::Error)]
pub struct CannotGoOn {
    run_id: String,
    reason: String,
    remedies: Vec<Remedy>,
}

impl CannotGoOn {
    pub fn new(run_id: &str, reason: impl fmt::Display, remedies: impl Into<Vec<Remedy>>) -> Self {
        // The alternate form gives an error's causes too.
        Self { run_id: run_id.to_owned(), reason: format!("{reason:#}"), remedies: remedies.into() }
    }

    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl fmt::Display for CannotGoOn {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let heading = if self.remedies.len() > 1 { "To go on, one of" } else { "To go on" };
        write!(formatter, "{}\n{heading}:", self.reason)?;
        for remedy in &self.remedies {
            write!(formatter, "\n  {}", remedy.command(&self.run_id))?;
        }
        Ok(())
    }
}
