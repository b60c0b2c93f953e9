//! An execution as the API shows it.

use jiff::Timestamp;
use orchd_proto::rpc::{self, AgentMessage, BriefPart, ExecutionDetail, ExecutionStatus, WorkPeriod};

use super::{Execution, pairing};
use crate::policy::report;
use crate::policy::run::binding::without_tag;
use crate::policy::text::gist;

const TASK_GIST: usize = 300;

impl Execution {
    pub fn ended_at(&self) -> Option<Timestamp> {
        let work = self.work.as_ref();
        let of_work = work.and_then(|work| work.gone_at.or(work.ending.as_ref().map(|(time, _)| *time)));
        let of_call = || Some(self.call.as_ref()?.fault.as_ref()?.time);
        of_work.or_else(of_call).filter(|_| !self.status().is_open())
    }

    fn periods(&self) -> Vec<WorkPeriod> {
        let (mut started_at, ended_at) = (self.started_at(), self.ended_at());
        let mut periods = Vec::new();
        for &(idle_since, woken_at) in self.work.iter().flat_map(|work| &work.pauses) {
            // It has not taken that message up.
            if ended_at.is_some_and(|ended_at| ended_at <= idle_since) {
                break;
            }
            periods.push(WorkPeriod { started_at, ended_at: Some(idle_since) });
            started_at = woken_at;
        }
        periods.push(WorkPeriod { started_at, ended_at });
        periods
    }

    /// The host's own figure covers only one period.
    fn duration_ms(&self, periods: &[WorkPeriod]) -> Option<u64> {
        let mut total = 0;
        for period in periods {
            total += period.ended_at?.duration_since(period.started_at).as_millis().max(0);
        }
        let of_host = self.work.as_ref().and_then(|work| work.duration_ms).filter(|_| periods.len() == 1);
        of_host.or(total.try_into().ok())
    }

    pub fn summary(&self) -> String {
        let fault =
            self.call.as_ref().and_then(|call| call.fault.as_ref()).map(|fault| fault.message.as_str());
        let error = self.work.as_ref().and_then(|work| work.error());
        match (error.map(str::to_owned).or_else(|| self.report()).as_deref().or(fault), self.status()) {
            (Some(text), _) => report::summary(text),
            (None, ExecutionStatus::Interrupted) => "Interrupted before it reported".to_owned(),
            (None, _) => String::new(),
        }
    }

    pub fn view(&self) -> rpc::Execution {
        let (call, work) = (self.call.as_ref(), self.work.as_ref());
        let periods = self.periods();
        rpc::Execution {
            id: self.id.to_string(),
            session_id: self.session_id.to_string(),
            tool_use_id: call.filter(|call| !call.scripted).map(|call| call.tool_use_id.clone()),
            agent_id: self.agent_id().filter(|_| !self.is_scripted()).map(str::to_owned),
            agent: self.role().to_owned(),
            subagent_type: self.subagent_type().to_owned(),
            name: call.and_then(|call| call.name.clone()),
            parent: self.parent_execution.clone(),
            task: call.map(|call| gist(&without_tag(&call.task), TASK_GIST)).unwrap_or_default(),
            model: call.and_then(|call| call.model.clone()),
            model_recommendation: call.and_then(|call| call.model_recommendation.clone()),
            status: self.status(),
            status_source: self.status_source(),
            summary: self.summary(),
            started_at: self.started_at(),
            ended_at: self.ended_at(),
            duration_ms: self.duration_ms(&periods),
            periods,
            tokens: work.and_then(|work| work.tokens),
            files_changed: work.map(|work| work.files_changed.iter().cloned().collect()).unwrap_or_default(),
            run_id: self.step().map(|step| step.run_id.clone()),
            step: self.step().map(|step| step.step.clone()),
        }
    }

    /// The executions that are shown. A call counts as running while an agent that may be its own is.
    pub fn views(all: &[Self]) -> Vec<rpc::Execution> {
        let unmatched: Vec<_> = all.iter().filter(|execution| execution.unmatched).collect();
        let view = |execution: &Self| {
            let mut view = execution.view();
            if view.status == ExecutionStatus::Requested
                && unmatched.iter().any(|worker| pairing::fits(execution, worker))
            {
                view.status = ExecutionStatus::Running;
            }
            view
        };
        all.iter().filter(|execution| !execution.is_hidden()).map(view).collect()
    }

    /// What the host said of a call that failed or was denied, if the agent itself said nothing.
    fn error_of_call(&self) -> Option<&str> {
        let fault = self.call.as_ref()?.fault.as_ref()?;
        let is_error = matches!(fault.status, ExecutionStatus::Failed | ExecutionStatus::Denied);
        (is_error && fault.status == self.status()).then_some(fault.message.as_str())
    }

    /// Without its handoffs, which are stored apart.
    pub fn detail(&self) -> ExecutionDetail {
        let brief = self.call.as_ref().map(|call| call.prompt()).unwrap_or_default();
        let parts = match &self.call {
            Some(call) if brief == call.additions.around(&call.task) => {
                vec![(&call.additions.before, true), (&call.task, false), (&call.additions.after, true)]
            }
            _ => vec![(&brief, false)],
        };
        let parts = parts.into_iter().filter(|(text, _)| !text.is_empty());
        let messages = self.work.iter().flat_map(|work| &work.messages);
        ExecutionDetail {
            execution: self.view(),
            brief_parts: parts.map(|(text, added)| BriefPart { text: text.clone(), added }).collect(),
            brief,
            start_context: self.work.as_ref().and_then(|work| work.start_context.clone()),
            report: self.report(),
            error: self
                .work
                .as_ref()
                .and_then(|work| work.error())
                .or_else(|| self.error_of_call())
                .map(str::to_owned),
            messages: messages.map(|(time, text)| AgentMessage { time: *time, text: text.clone() }).collect(),
            received: Vec::new(),
            sent: Vec::new(),
        }
    }
}
