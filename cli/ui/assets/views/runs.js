import { call } from "../daemon.js";
import { html } from "../dom.js";
import { amount, clip, folderName } from "../format.js";
import { meter, pager, table } from "../parts/table.js";
import { badge, card, empty, heading, tone, when } from "../parts/text.js";
import { address, scope } from "../route.js";

/** @param {Api.Run} run */
export const stepsDone = ({ steps }) =>
  steps.filter(({ status }) => status === "completed" || status === "skipped").length;

/** @param {Api.Run} run */
function row(run) {
  return [
    [html("a", { href: address("run", run.run_id) }, run.pipeline), html("small", {}, clip(run.task, 160))],
    badge(run.status),
    [meter(tone(run.status), stepsDone(run) / run.steps.length), `${stepsDone(run)} of ${run.steps.length}`],
    amount(run.tokens),
    folderName(run.project),
    when(run.started_at),
  ];
}

/** @param {Route} route */
export async function runs(route) {
  const page = scope(route);
  const { runs } = await call("run.list", page);
  const advice =
    "Start one with `/orch:run PIPELINE TASK` in Claude Code, or `orchd run PIPELINE TASK` in a terminal. " +
    "`orchd pipelines` lists them.";
  return [
    heading("Runs", "Pipelines, in conversations and headless."),
    runs.length
      ? card(
          "Newest first",
          null,
          table(["Pipeline", "State", "Steps", "Tokens", "Project", "Started"], runs.map(row)),
        )
      : empty("No runs yet", advice),
    pager(page, runs.length),
  ];
}
