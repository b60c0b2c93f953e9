import { call } from "../daemon.js";
import { html } from "../dom.js";
import { amount, count, folderName, percent, sum } from "../format.js";
import { handoffGraph } from "../parts/handoffs.js";
import { panel } from "../parts/panel.js";
import { table } from "../parts/table.js";
import { badge, card, empty, heading, paragraph, stats, tone, when } from "../parts/text.js";
import { timeline } from "../parts/timeline.js";
import { address } from "../route.js";
import { failureNote, sessionBadge, sessionTitle } from "./sessions.js";

const WRITES_AT_FIRST = 20;

/** @param {Api.SessionDetail} session */
function figures({ executions, orchestration_compliance: calls, injected_bytes }) {
  const running = executions.filter(({ status }) => tone(status) === "busy").length;
  const tokens = executions.reduce((total, execution) => total + (execution.tokens ?? 0), 0);
  const isPartial = executions.some(({ tokens, status }) => tokens === null && status !== "denied");
  const hasCalls = calls.total_task_calls > 0;
  return stats(
    ["Agents", String(executions.length), running ? `(${running} running)` : ""],
    ["Agents' tokens", sum(tokens, isPartial)],
    [
      "Had agent context",
      hasCalls ? percent(calls.compliance_rate) : "–",
      hasCalls ? `${percent(calls.unaided_rate)} unaided` : "",
    ],
    ["Added by orchd", amount(injected_bytes), "bytes"],
  );
}

/** @param {Api.Loop} loop */
function loopCard({ task, status, reason, round, max_rounds, tokens }) {
  const cells = [
    [paragraph(task), reason && html("small", {}, reason)],
    badge(status),
    `${round} of ${max_rounds}`,
    sum(tokens, tokens === 0),
  ];
  return card("Loop", null, table(["Task", "State", "Round", "Tokens"], [{ key: "loop", cells }]));
}

/** @param {Api.SessionDetail["direct_writes"]} writes */
function guardCard(writes) {
  const rows = writes.map(({ path, tool, blocked, warned, time }, index) => {
    const result = blocked ? "blocked" : warned ? "warned" : "written";
    return { key: String(index), cells: [html("code", {}, path), tool, badge(result), when(time)] };
  });
  const headers = ["File", "Tool", "Result", "When"];
  const earlier = rows.slice(0, -WRITES_AT_FIRST).reverse();
  return card(
    "File guard",
    `${count(writes.length, "direct write")} by the main agent`,
    table(headers, rows.slice(-WRITES_AT_FIRST).reverse()),
    earlier.length > 0 &&
      panel({ name: "writes" }, count(earlier.length, "earlier write"), table(headers, earlier)),
  );
}

/** @param {Route} route */
export async function session({ id }) {
  const [session, { handoffs, total }] = await Promise.all([
    call("session.get", { session_id: id }),
    call("handoff.list", { session_id: id, limit: 1000 }),
  ]);
  const { executions, direct_writes, loop } = session;
  const runIds = new Set([session.run_id, session.worker?.run_id, ...executions.map(({ run_id }) => run_id)]);
  const advice = "When Claude delegates, each agent appears here. `/orch:spawn TASK` asks for one.";
  return [
    heading(
      sessionTitle(session),
      sessionBadge(session),
      folderName(session.project),
      session.git_branch,
      when(session.started_at),
      ...[...runIds].map((run) => run && html("a", { href: address("run", run) }, run)),
    ),
    session.failures && html("div.callout.bad", { key: "failures" }, failureNote(session.failures)),
    figures(session),
    executions.length
      ? card("Timeline", "Open an agent to read its brief and report", timeline(executions))
      : empty("No agents yet", advice),
    handoffs.length > 0 && handoffGraph(handoffs, total),
    loop && loopCard(loop),
    direct_writes.length > 0 && guardCard(direct_writes),
  ];
}
