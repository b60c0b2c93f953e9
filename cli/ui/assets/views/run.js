import { call } from "../daemon.js";
import { html } from "../dom.js";
import { amount, clip, cost, duration, folderName, sum, timeSum } from "../format.js";
import { block } from "../parts/copy.js";
import { panel } from "../parts/panel.js";
import { badge, card, heading, stats, when } from "../parts/text.js";
import { isArriving, isOpen, setOpen } from "../place.js";
import { address } from "../route.js";
import { cancelControl } from "../run/actions.js";
import { mayHaveRunLonger } from "../run/attempt.js";
import { attention } from "../run/attention.js";
import { diffCard } from "../run/diff.js";
import { graphOf } from "../run/graph.js";
import { logBlock } from "../run/log.js";
import { stepPanelName, stepPanels } from "../run/steps.js";
import { pullRequestLink } from "../run/summary.js";
import { lineage, treeOf } from "../run/tree.js";

const LONGEST_TITLE = 140;

/**
 * @param {Api.Run} run
 * @param {Api.RunSummary} summary
 */
function figures(run, { steps_done, steps_total }) {
  const { budget, estimated_tokens: estimate } = run;
  const sinceUpdate = Date.now() - Date.parse(run.updated_at);
  const hasEnded = ["completed", "cancelled", "failed"].includes(run.status);
  const atWork = 1000 * (run.active_seconds ?? 0) + (run.status === "running" ? sinceUpdate : 0);
  const waited = (hasEnded ? Date.parse(run.updated_at) : Date.now()) - Date.parse(run.started_at) - atWork;
  const isPartial = run.steps.some(({ attempts }) => attempts.some(mayHaveRunLonger));
  const waiting = waited >= 1000 ? `${isPartial ? "up to " : ""}${duration(waited)} waiting` : "";
  const rounds = Math.max(1, ...run.steps.map(({ round }) => round));
  const tokenNote = budget.tokens
    ? `of ${amount(budget.tokens)}`
    : estimate
      ? `about ${amount(estimate)} expected`
      : "";
  return stats(
    ["Steps done", `${steps_done} of ${steps_total}`, rounds > 1 ? `round ${rounds}` : ""],
    ["Tokens", sum(run.tokens, run.tokens_unknown), tokenNote],
    ["Cost", cost(run), budget.usd ? `of ${cost({ cost_usd: budget.usd })}` : ""],
    ["Time at work", timeSum(atWork, isPartial), waiting],
  );
}

/**
 * The logs that belong to no step.
 * @param {Api.Run} run
 */
async function otherLogs({ run_id, status }) {
  const isLive = status === "running";
  const read = async () => {
    const logs = await Promise.all([
      logBlock("The worktree's setup", { run_id, step: "setup", attempt: 0 }, isLive),
      logBlock("The background worker", { run_id }, isLive),
    ]);
    return logs.some(Boolean) ? logs : html("p.muted", {}, "There are none.");
  };
  return panel({ name: "logs" }, "Logs outside the steps", isOpen("logs") && (await read()));
}

/** @param {Route} route */
export async function run({ id, query }) {
  // In this order, the commands that are offered are never older than the state that is shown.
  const summary = await call("run.summary", { run_id: id });
  const run = await call("run.get", { run_id: id });
  const tree = treeOf(run);
  const target = query.get("step");
  if (target && isArriving()) {
    for (const node of lineage(tree.nodes.get(target))) setOpen(stepPanelName(node), true);
  }
  const [top, steps, diff, logs] = await Promise.all([
    attention(tree, summary),
    stepPanels(tree, tree.roots, target),
    diffCard(run),
    otherLogs(run),
  ]);
  const session = run.driver?.session;
  const title = run.task ? `${run.pipeline}: ${run.task}` : run.pipeline;
  const isTitleWhole = clip(title, LONGEST_TITLE) === title && !title.includes("\n");
  return [
    html(
      "div.top",
      { key: "top" },
      heading(
        clip(title, LONGEST_TITLE),
        badge(summary.state),
        run.stub && "with stubbed agents",
        folderName(run.project),
        html("code", {}, run.run_id),
        when(run.started_at),
        summary.branch && ["Branch ", html("code", {}, summary.branch)],
        pullRequestLink(summary),
        session && html("a", { href: address("session", session) }, "Session"),
      ),
      cancelControl(run),
    ),
    top,
    figures(run, summary),
    !isTitleWhole && panel({ name: "task" }, "The whole task", block("Task", run.task)),
    html(
      "div.story",
      { key: "story" },
      card("Graph", null, graphOf(tree.roots)),
      html("div.column", {}, card("Steps", null, steps), diff, !session && logs),
    ),
  ];
}
