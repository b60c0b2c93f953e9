import { call } from "../daemon.js";
import { html } from "../dom.js";
import { cost, count, sum } from "../format.js";
import { commands } from "../parts/copy.js";
import { pager } from "../parts/listing.js";
import { table } from "../parts/table.js";
import { badge, card, empty, heading, stats } from "../parts/text.js";
import { agentName, timeTaken } from "../parts/timeline.js";
import { address, scope } from "../route.js";
import { requests } from "../run/request.js";
import { runTable } from "../run/summary.js";

/**
 * @param {string} title
 * @param {string} state
 * @param {Api.RunSummaries} found
 */
function runsCard(title, state, { runs, totals }) {
  const all = html("a", { href: address("runs", "", { state }) }, `All ${totals.runs}`);
  return (
    runs.length > 0 &&
    card(title, runs.length < totals.runs ? all : count(totals.runs, "run"), runTable(runs))
  );
}

/** @param {Api.Execution[]} executions */
function agentsCard(executions) {
  const rows = executions.map((execution) => {
    const { id, task, status } = execution;
    const link = html("a", { href: address("agent", id) }, agentName(execution));
    return {
      key: id,
      cells: [[link, html("small", { dir: "auto" }, task)], badge(status), timeTaken(execution)],
    };
  });
  return (
    rows.length > 0 &&
    card("Agents at work", count(rows.length, "agent"), table(["Agent", "State", "Time"], rows))
  );
}

/** @param {Route} route */
export async function inbox(route) {
  const { cwd } = scope(route);
  const inState = (/** @type {string} */ state) => call("run.search", { cwd, states: [state], limit: 20 });
  const [inbox, running, queued, asleep, activity, today] = await Promise.all([
    call("inbox.list", scope(route)),
    inState("running"),
    inState("queued"),
    inState("asleep"),
    call("activity.get", { cwd, since: new Date() }),
    call("usage.get", { cwd, since: new Date(new Date().setHours(0, 0, 0, 0)) }),
  ]);
  const agents = activity.executions.filter(({ status }) =>
    ["requested", "running", "waiting"].includes(status),
  );
  const parked = queued.totals.runs + asleep.totals.runs;
  const advice = activity.session
    ? "A run that waits for an approval, fails or meets a limit appears here."
    : "Run `orchd init` in a project, then start Claude Code there, or try `orchd run`. For a sample, run `orchd demo --ui`.";
  return [
    heading(
      "Inbox",
      "What needs you, and what goes on without you.",
      inbox.elsewhere > 0 && html("a", { href: "#/inbox" }, `${inbox.elsewhere} more in other projects`),
    ),
    stats(
      ["Need you", String(inbox.total)],
      [
        "Running",
        String(running.totals.runs),
        agents.length ? `and ${count(agents.length, "agent")} at work` : "",
      ],
      ["Queued", String(queued.totals.runs), asleep.totals.runs ? `and ${asleep.totals.runs} asleep` : ""],
      [
        "Cost today",
        cost({ cost_usd: today.cost_usd, cost_unknown: today.cost_unknown > 0 }),
        today.tokens > 0 ? `${sum(today.tokens, today.tokens_unknown > 0)} tokens` : "",
      ],
    ),
    inbox.total > 0
      ? card("Needs you", count(inbox.total, "run"), await requests(inbox.runs))
      : empty("Nothing needs you", advice),
    pager(inbox.total),
    runsCard("Running", "running", running),
    agentsCard(agents),
    parked > 0 &&
      !inbox.queue_is_worked &&
      html(
        "div.callout.warn",
        { key: "queue" },
        "Nothing works on the queue. To start that:",
        commands(["orchd work"]),
      ),
    runsCard("Queued", "queued", queued),
    runsCard("Asleep", "asleep", asleep),
  ];
}
