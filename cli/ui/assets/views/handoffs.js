import { call } from "../daemon.js";
import { count } from "../format.js";
import { handoffGraph, handoffTable } from "../parts/handoffs.js";
import { noRows, pager } from "../parts/listing.js";
import { card, heading } from "../parts/text.js";
import { scope } from "../route.js";

/** @param {Route} route */
export async function handoffs(route) {
  const { handoffs, total } = await call("handoff.list", scope(route));
  const advice =
    "An agent's report is handed on when a pipeline, a route in the settings, " +
    "or a `HANDOFF DECLARATION` in the report names who comes next.";
  return [
    heading("Handoffs", "Whose report went into whose brief."),
    handoffs.length > 0 && handoffGraph(handoffs, total),
    handoffs.length > 0
      ? card("Log", count(total, "handoff"), handoffTable(handoffs.toReversed()))
      : noRows("handoffs", total, advice),
    pager(total),
  ];
}
