//! The `## Handoffs` section of a brief.

use crate::policy::fence::fence;
use crate::policy::ids::SessionId;
use crate::policy::message::message;
use crate::policy::text::{fair_shares, head, length};

/// What a report's fence, label and excerpt note may take.
pub const FRAME: usize = 600;
/// Starts the id of a failure that sent a run's work back, which is no stored handoff.
pub const FEEDBACK_PREFIX: &str = "F";
const LIST_SOURCE: &str = "list of reports";

/// One report on its way to an agent.
#[derive(Debug, Clone)]
pub struct Report {
    /// The handoff's id. Finding it in the prompt that ran is what confirms the delivery.
    pub id: String,
    pub sender: String,
    /// The session whose `forget` must take a file of this report along. `None` for a run's.
    pub sender_session: Option<SessionId>,
    pub text: String,
}

impl Report {
    fn is_feedback(&self) -> bool {
        self.id.starts_with(FEEDBACK_PREFIX)
    }
}

/// The reports, whole when they fit `budget`. `keep_whole` stores one that does not, and says where.
pub fn section(reports: &[Report], budget: usize, keep_whole: impl Fn(&Report) -> Option<String>) -> String {
    let lengths: Vec<_> = reports.iter().map(|report| length(&report.text)).collect();
    let (mut feedback, mut others) = (Vec::new(), Vec::new());
    for ((report, total), shown) in reports.iter().zip(&lengths).zip(fair_shares(&lengths, budget)) {
        let mut part =
            fence(&format!("handoff {} from {}", report.id, report.sender), head(&report.text, shown));
        if shown < *total {
            let path = keep_whole(report);
            part += "\n";
            part +=
                &message!("handoff_excerpt", "shown": shown, "total": total, "path": path, "id": report.id);
        }
        if report.is_feedback() {
            feedback.push(part);
        } else {
            others.push(part);
        }
    }
    // The feedback goes last, next to the task that it changes.
    let mut parts = Vec::new();
    for (intro, group) in [("handoffs_intro", others), ("feedback_intro", feedback)] {
        if !group.is_empty() {
            parts.push(message!(intro));
            parts.extend(group);
        }
    }
    parts.join("\n\n")
}

/// Reports that the agent may read, each as its label and where it is.
pub fn list(entries: &[(String, String)]) -> String {
    if entries.is_empty() {
        return String::new();
    }
    let lines: Vec<_> = entries.iter().map(|(label, place)| format!("- {label}: {place}")).collect();
    format!("{}\n{}", message!("reports_listed"), fence(LIST_SOURCE, &lines.join("\n")))
}

pub fn is_in(prompt: &str, handoff_id: &str) -> bool {
    prompt.contains(&format!("source=\"handoff {handoff_id} "))
}

/// Whether orchd has put reports into this prompt before.
pub fn any_in(prompt: &str) -> bool {
    prompt.contains("<orchd-data source=\"handoff ") || prompt.contains(&format!("source=\"{LIST_SOURCE}\""))
}
