//! Records the main agent's own writes, and answers them as the settings say.

use orchd_proto::event::{Event, ToolCall};
use orchd_proto::rpc::DirectWrite;
use orchd_proto::settings::GuardMode;

use super::written::project_files_written_by;
use crate::engine::context::Context;
use crate::engine::runs;
use crate::error::Result;
use crate::policy::guard::{self, Response};

pub fn check(context: &mut Context, event: &Event, id: &str, call: &ToolCall) -> Result<()> {
    let (settings, allowed) = (&context.facts.settings().guard, &context.facts.config.allowed_paths);
    let delegating = runs::is_under_way(context)? || context.session.view.sprint;
    if context.session.is_worker() || !guard::applies(settings, delegating) {
        return Ok(());
    }
    let guarded = project_files_written_by(context, event, &call.tool)?
        .into_iter()
        .filter(|path| !allowed.allows(path));
    let paths: Vec<_> = guarded.map(|path| path.display().to_string()).collect();
    if paths.is_empty() {
        return Ok(());
    }
    // A loop asked the main agent for this very work.
    let is_looping = context.tx.loop_of(context.session.id())?.is_some_and(|own_loop| own_loop.is_running());
    let mut warned = false;
    if context.is_heard && (settings.mode == GuardMode::Block || !is_looping) {
        match guard::respond(settings, &paths, delegating, &mut context.session.memory) {
            Response::Silence => {}
            Response::Warning(warning) => {
                context.answer.context.push(warning);
                warned = true;
            }
            Response::Refusal(reason) => context.answer.refusal = Some(reason),
        }
    }
    context.announce(&format!("the main agent writes {}", paths.join(", ")));
    let blocked = context.answer.refusal.is_some();
    let record = |path| DirectWrite {
        time: context.now,
        tool: call.name.clone(),
        path,
        blocked,
        warned: Some(warned),
    };
    paths
        .into_iter()
        .try_for_each(|path| context.tx.add_direct_write(context.session.id(), id, &record(path)))
}
