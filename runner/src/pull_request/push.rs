//! `pr.push`: pushes the fix, and then posts each answer once.

use std::time::Duration;

use orchd_proto::pipeline::Uses;
use orchd_proto::rpc::Outcome;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::requests::{ANSWERS, Discussion, Request};
use super::step::PullStep;
use super::{branch, fix};
use crate::git::head;
use crate::github::{Cache, GitHub, MARKER, Trust, postable};
use crate::uses::output_using;

/// GitHub asks for this between requests that change something.
const BETWEEN_POSTS: Duration = Duration::from_secs(1);

pub fn perform(step: &PullStep, outcome: &mut Outcome) -> anyhow::Result<Value> {
    let (inside, target) = (step.inside(), &step.target);
    let cache = Cache(step.context.worker.files.dir().join("github"));
    let github = GitHub::new(&inside, target.host).with_cache(cache);
    let pull = target.pull(&github)?;
    if pull.merged_at.is_some() {
        outcome.report = format!("{} was merged meanwhile, so nothing is pushed.", pull.html_url);
        return Ok(json!({"pushed": false, "answered": 0}));
    }
    let pushed = branch::push(step, &inside, &pull)?;

    let trust = Trust::new(&github, &inside.settings.trusted_bots)?;
    let said = output_using(step.run, &[Uses::PullFix]);
    let mut answered = 0;
    for request in fix::requests_in(step.findings()) {
        // A fix that a person made by hand has no answers, so the next round takes the request up again.
        let Some(answer) = fix::answer_to(said, &request) else { continue };
        if answered > 0 {
            inside.sleep(BETWEEN_POSTS)?;
        }
        // An earlier attempt may have posted it, whether or not it lived to say so.
        inside.retry(|| {
            if Discussion::read(&github, &trust, target.repository, target.number)?
                .answered
                .contains(&request.id)
            {
                return Ok(());
            }
            post(step, &github, &request, answer)
        })?;
        answered += 1;
    }
    let commit = head(&inside)?;
    outcome.report = format!("{} is at {commit}. Requests answered: {answered}.", pull.html_url);
    Ok(json!({"pushed": pushed, "commit": commit, "answered": answered}))
}

fn post(step: &PullStep, github: &GitHub, request: &Request, answer: &str) -> anyhow::Result<()> {
    let number = step.target.number;
    let body = format!("{}\n\n{MARKER}{ANSWERS}{} -->", postable(answer), request.id);
    let (path, body) = match request.thread {
        Some(thread) => (format!("pulls/{number}/comments/{thread}/replies"), body),
        None => (format!("issues/{number}/comments"), format!("In answer to {}\n\n{body}", request.url)),
    };
    // A thread that was deleted meanwhile needs no answer.
    github.post_unless_gone::<IgnoredAny>(&step.target.path(&path), &json!({"body": body}))?;
    Ok(())
}
