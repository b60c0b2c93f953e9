//! `/orch:loop`.

use orchd_proto::event::Event;

use crate::engine::context::Context;
use crate::engine::loops;
use crate::engine::reply::{Reply, usage};
use crate::error::{Error, Result};

use crate::policy::arguments::{Arguments, Takes};

use crate::policy::loops::{Goal, Loop};
use crate::policy::text::length;

const USAGE: &str =
    "/orch:loop TASK [--max N] [--budget TOKENS] [--until COMMAND] [--promise WORD], or /orch:loop --resume";
const FLAGS: [(&str, Takes); 4] = [
    ("--max", Takes::Word),
    ("--budget", Takes::Word),
    ("--until", Takes::Phrase),
    ("--promise", Takes::Word),
];
/// The task is repeated in every round, within the host's limit on injected text.
const MAX_INPUT: usize = 8_000;

pub(super) fn start(context: &mut Context, event: &Event, input: &str) -> Result<Reply> {
    let host = context.facts.host;
    let earlier = context.tx.loop_of(context.session.id())?;
    if earlier.as_ref().is_some_and(Loop::is_running) {
        return Err(Error::Conflict("this conversation already has a loop; end it with /orch:cancel".into()));
    }
    let own_loop = if input == "--resume" {
        let paused = earlier.filter(|own_loop| !own_loop.has_ended());
        let mut own_loop =
            paused.ok_or_else(|| Error::NotFound("this conversation has no paused loop".into()))?;
        own_loop.resume();
        own_loop
    } else {
        let goal = goal_in(context, input).map_err(Error::Invalid)?;
        if goal.task.is_empty() {
            return Err(usage(USAGE));
        }
        context
            .transaction
            .scrub_if_secret(&earlier.map(|replaced| replaced.prompt(false, host)).unwrap_or_default());
        let offset = match &event.transcript {
            Some(transcript) => context.facts.transcript_length(transcript)?,
            None => 0,
        };
        Loop::new(context.session.id().clone(), goal, context.now, offset)
    };
    context.session.memory.used_tools = false;
    loops::save(context.transaction, &own_loop)?;
    Ok(Reply::ToModel(format!("orchd: the loop is on.\n{}", own_loop.prompt(false, host))))
}

fn goal_in(context: &Context, input: &str) -> std::result::Result<Goal, String> {
    if length(input) > MAX_INPUT {
        return Err(format!(
            "the task is over the limit of {MAX_INPUT} characters; put it in a file and name that"
        ));
    }
    let arguments = Arguments::parse(input, &FLAGS)?;
    Ok(Goal {
        max_rounds: arguments.count("--max")?.unwrap_or(context.facts.settings().continuation.max_rounds),

        token_budget: arguments.count("--budget")?,
        until: arguments.flag("--until").map(|command| command.trim().to_owned()),
        promise: arguments.flag("--promise").unwrap_or("DONE").trim().to_owned(),

        task: arguments.text,
    })
}
