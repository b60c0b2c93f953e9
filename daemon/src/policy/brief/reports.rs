//! The `## Handoffs` section of a brief.

use crate::policy::fence::fence;
use crate::policy::message::message;
use crate::policy::text::{fair_shares, head, length};

/// What a report's fence and excerpt note may take.
pub const FRAME: usize = 450;

/// One report on its way to an agent.
#[derive(Debug, Clone)]
pub struct Report {
    /// The handoff's id. Finding it in the prompt that ran is what confirms the delivery.
    pub id: String,
    pub sender: String,
    pub text: String,
}

/// The reports, whole when they fit `budget`. `keep_whole` stores one that does not, and says where.
pub fn section(reports: &[Report], budget: usize, keep_whole: impl Fn(&Report) -> Option<String>) -> String {
    if reports.is_empty() {
        return String::new();
    }
    let lengths: Vec<_> = reports.iter().map(|report| length(&report.text)).collect();
    let mut parts = vec![message!("handoffs_intro")];
    for ((report, total), shown) in reports.iter().zip(&lengths).zip(fair_shares(&lengths, budget)) {
        let mut part =
            fence(&format!("handoff {} from {}", report.id, report.sender), head(&report.text, shown));
        if shown < *total {
            let path = keep_whole(report);
            part += "\n";
            part +=
                &message!("handoff_excerpt", "shown": shown, "total": total, "path": path, "id": report.id);
        }
        parts.push(part);
    }
    parts.join("\n\n")
}

pub fn all_fit(reports: &[Report], budget: usize) -> bool {
    reports.iter().map(|report| length(&report.text)).sum::<usize>() <= budget
}

pub fn is_in(prompt: &str, handoff_id: &str) -> bool {
    prompt.contains(&format!("source=\"handoff {handoff_id} "))
}
