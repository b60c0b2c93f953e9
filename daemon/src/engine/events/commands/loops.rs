//! `/orch:loop`.

use orchd_proto::event::Event;

use crate::engine::context::Context;
use crate::engine::loops;
use crate::engine::reply::{Reply, usage};
use crate::error::{Error, Result};
use crate::policy::arguments::{Arguments, Flag, Takes};
use crate::policy::loops::{Goal, Loop};
use crate::policy::promise::Promise;
use crate::policy::text::length;

const USAGE: &str = "/orch:loop TASK [--until COMMAND] [--promise WORD], or /orch:loop --resume; \
                     either takes --max N and --budget TOKENS";
const FLAGS: [Flag; 6] = [
    ("--max", Takes::Word),
    ("--budget", Takes::Word),
    ("--budget-tokens", Takes::Word),
    ("--until", Takes::Phrase),
    ("--promise", Takes::Word),
    ("--resume", Takes::Nothing),
];
/// The task is repeated in every round, within the host's limit on injected text.
const MAX_INPUT: usize = 8_000;

pub(super) fn start(context: &mut Context, event: &Event, input: &str) -> Result<Reply> {
    let host = context.facts.host;
    let earlier = context.tx.loop_of(context.session.id())?;
    if earlier.as_ref().is_some_and(Loop::is_running) {
        return Err(Error::Conflict("this conversation already has a loop; end it with /orch:cancel".into()));
    }
    let arguments = arguments_in(input).map_err(Error::Invalid)?;
    let mut own_loop = if arguments.flag("--resume").is_some() {
        resumed(earlier, &arguments)?
    } else {
        if let Some(replaced) = earlier {
            context.transaction.scrub_if_secret(&replaced.prompt(Promise::Absent, host));
        }
        new_loop(context, event, &arguments)?
    };
    set_caps(&mut own_loop.goal, &arguments).map_err(Error::Invalid)?;
    context.session.memory.used_tools = false;
    loops::save(context.transaction, &own_loop)?;
    Ok(Reply::ToModel(format!("orchd: the loop is on.\n{}", own_loop.prompt(Promise::Absent, host))))
}

fn arguments_in(input: &str) -> std::result::Result<Arguments, String> {
    if length(input) > MAX_INPUT {
        return Err(format!(
            "the task is over the limit of {MAX_INPUT} characters; put it in a file and name that"
        ));
    }
    let arguments = Arguments::parse(input, &FLAGS)?;
    arguments.refuse_stray_flag(USAGE)?;
    Ok(arguments)
}

fn resumed(earlier: Option<Loop>, arguments: &Arguments) -> Result<Loop> {
    if !arguments.text.is_empty() || arguments.flag("--until").or(arguments.flag("--promise")).is_some() {
        return Err(Error::Invalid(
            "--resume goes on with the paused loop's own task, command and promise. \
             If it is part of a new task, put the task in quotes"
                .into(),
        ));
    }
    let paused = earlier.filter(|own_loop| !own_loop.has_ended());
    let mut own_loop =
        paused.ok_or_else(|| Error::NotFound("this conversation has no paused loop".into()))?;
    own_loop.resume();
    Ok(own_loop)
}

fn new_loop(context: &Context, event: &Event, arguments: &Arguments) -> Result<Loop> {
    if arguments.text.is_empty() {
        return Err(usage(USAGE));
    }
    let goal = Goal {
        task: arguments.text.clone(),
        until: arguments.flag("--until").map(|command| command.trim().to_owned()),
        promise: arguments.flag("--promise").unwrap_or("DONE").trim().to_owned(),
        max_rounds: context.facts.settings().continuation.max_rounds,
        token_budget: None,
    };
    let offset = match &event.transcript {
        Some(transcript) => context.facts.transcript_length(transcript)?,
        None => 0,
    };
    Ok(Loop::new(context.session.id().clone(), goal, context.now, offset))
}

fn set_caps(goal: &mut Goal, arguments: &Arguments) -> std::result::Result<(), String> {
    goal.max_rounds = arguments.count(&["--max"])?.unwrap_or(goal.max_rounds);
    goal.token_budget = arguments.count(&["--budget", "--budget-tokens"])?.or(goal.token_budget);
    Ok(())
}
