// Handoffs as a graph and as a table.

import { html } from "../dom.js";
import { count, spaced } from "../format.js";
import { address } from "../route.js";
import { graph } from "./graph.js";
import { table } from "./table.js";
import { badge, card, legend, tone, when } from "./text.js";

/**
 * A role, with the state of the last agent that played it in these handoffs.
 * @param {string} id
 * @param {Api.Handoff[]} handoffs oldest first
 */
function roleNode(id, handoffs) {
  const agents = handoffs.flatMap(({ from, to, from_execution, from_status, recipient }) => [
    ...(from === id ? [{ execution_id: from_execution, status: from_status }] : []),
    ...(to === id && recipient ? [recipient] : []),
  ]);
  const last = agents.at(-1);
  if (!last) return { id, note: "has not received it", tone: "idle" };
  if (!last.status) return { id, note: "no longer stored", tone: "idle" };
  return {
    id,
    note: spaced(last.status),
    tone: tone(last.status),
    href: address("agent", last.execution_id),
  };
}

/**
 * One node for each role, and one edge for each pair, in the colour of the pair's last handoff.
 * @param {Api.Handoff[]} handoffs oldest first
 * @param {number} total how many there are, drawn or not
 */
export function handoffGraph(handoffs, total) {
  const roles = new Set(handoffs.flatMap(({ from, to }) => [from, to]));
  const nodes = [...roles].map((id) => roleNode(id, handoffs));
  const pairs = new Map(handoffs.map((handoff) => [JSON.stringify([handoff.from, handoff.to]), handoff]));
  const edges = [...pairs.values()].map(({ from, to, status }) => {
    const all = handoffs.filter((other) => other.from === from && other.to === to);
    const title = `${from} → ${to}: ${count(all.length, "handoff")}, the last ${status}`;
    return { from, to, tone: tone(status), title };
  });
  const statuses = [...new Set([...pairs.values()].map(({ status }) => status))];
  const note = [
    handoffs.length < total && `${handoffs.length} of ${count(total, "handoff")} `,
    legend(...statuses.map((status) => /** @type {[string, string]} */ ([tone(status), status]))),
  ];
  return card("Handoff graph", note, graph("Handoffs between agents", nodes, edges));
}

/** @param {Api.Handoff} handoff */
function row(handoff) {
  const { id, from, to, from_execution, from_status, recipient, suggestion, declaration, status } = handoff;
  const why = status === "refused" ? suggestion : declaration?.reason;
  const parties = [
    from_status ? html("a", { href: address("agent", from_execution) }, from) : from,
    " → ",
    recipient ? html("a", { href: address("agent", recipient.execution_id) }, to) : to,
    why && html("small", { dir: "auto" }, why),
  ];
  const received = recipient ? badge(recipient.status) : "none yet";
  return { key: id, cells: [parties, badge(status), received, handoff.origin, when(handoff.time)] };
}

/** @param {Api.Handoff[]} handoffs */
export const handoffTable = (handoffs) =>
  table(["From and to", "Handoff", "Recipient", "Chosen by", "When"], handoffs.map(row));
