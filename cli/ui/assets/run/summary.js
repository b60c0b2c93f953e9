// Runs in brief, for the inbox and the list.

import { html } from "../dom.js";
import { cost, folderName, moment, sum } from "../format.js";
import { meter, table } from "../parts/table.js";
import { badge, prose, tone, when, words } from "../parts/text.js";
import { address } from "../route.js";

/** @param {Api.RunSummary} run */
export function runLink({ run_id, pipeline, task }) {
  return html("a", { href: address("run", run_id) }, pipeline, task && [": ", words(task)]);
}

/**
 * When a sleeping run goes on. One that has a need has nothing to wake it.
 * @param {Api.RunSummary} run
 */
export function wakeNote({ state, need, limit, waits_until }) {
  const time = limit?.retry_at ?? waits_until;
  return state === "asleep" && time && `It ${need ? "can go" : "goes"} on at ${moment(time)}.`;
}

/**
 * A step gave this address, so it is a link only if it leads to a web page.
 * @param {Api.RunSummary} run
 */
export function pullRequestLink({ pull_request: url }) {
  if (!url || !/^https?:\/\//i.test(url)) return url;
  const number = /\/pull\/(\d+)$/.exec(url)?.[1];
  const attributes = { href: url, title: url, target: "_blank", rel: "noreferrer" };
  return html("a", attributes, number ? `Pull request #${number}` : "Pull request");
}

/** @param {Api.RunSummary} run */
function row(run) {
  const { state, reason, steps_done, steps_total } = run;
  const about = [
    runLink(run),
    reason &&
      html(state === "failed" ? "small.fault.reason" : "small", {}, prose(reason), " ", wakeNote(run)),
    run.pull_request && html("small", {}, pullRequestLink(run)),
  ];
  const cells = [
    about,
    badge(state),
    [meter(tone(state), steps_done / Math.max(1, steps_total)), `${steps_done} of ${steps_total}`],
    sum(run.tokens, run.tokens_unknown),
    cost(run),
    html("span", { title: run.project }, folderName(run.project)),
    when(run.started_at),
  ];
  return { key: run.run_id, cells };
}

/** @param {Api.RunSummary[]} runs */
export const runTable = (runs) =>
  table(["Run", "State", "Steps", "Tokens", "Cost", "Project", "Started"], runs.map(row));
