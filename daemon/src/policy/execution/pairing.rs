//! Which call an agent belongs to, before the host says.

use orchd_proto::profile::is_same_type;

use super::Execution;

/// Whether the agent of `worker` could be the one that `caller`'s call started.
pub fn fits(caller: &Execution, worker: &Execution) -> bool {
    let (Some(call), None, None, Some(work)) = (&caller.call, &caller.work, &worker.call, &worker.work)
    else {
        return false;
    };
    // A teammate's type is its name.
    let same_type =
        is_same_type(&call.subagent_type, &work.agent_type) || call.name.as_ref() == Some(&work.agent_type);
    same_type && work.started && !call.scripted && call.time <= work.first_seen
}

/// A call and an agent that fit each other and nothing else.
pub fn sole_pair(unsettled: &[Execution]) -> Option<(&Execution, &Execution)> {
    fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
        items.next().filter(|_| items.next().is_none())
    }
    unsettled.iter().find_map(|worker| {
        let caller = only(unsettled.iter().filter(|caller| fits(caller, worker)))?;
        only(unsettled.iter().filter(|other| fits(caller, other))).map(|_| (caller, worker))
    })
}
