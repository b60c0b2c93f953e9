import { call } from "../daemon.js";
import { cost, count } from "../format.js";
import { choices, filters, noRows, pager, periods, periodStart, searchBox } from "../parts/listing.js";
import { card, heading } from "../parts/text.js";
import { scope, searched } from "../route.js";
import { runTable } from "../run/summary.js";

const STATES = [
  "waiting",
  "failed",
  "blocked",
  "paused",
  "running",
  "queued",
  "asleep",
  "completed",
  "cancelled",
];

/**
 * The states that some run is in, each with its count.
 * @param {Api.RunTotals} totals
 * @param {string | null} chosen
 */
function stateChoices({ runs, by_state }, chosen) {
  const states = STATES.filter((state) => by_state[state] || state === chosen);
  /** @type {[string, string][]} */
  const options = states.map((state) => [state, `${state} ${by_state[state] ?? 0}`]);
  return choices("State", "state", [["", `All ${runs}`], ...options]);
}

/** @param {Route} route */
export async function runs(route) {
  const state = route.query.get("state");
  const params = { ...scope(route), query: searched(route), since: periodStart(route) };
  const [{ runs, totals }, inAnyState] = await Promise.all([
    call("run.search", { ...params, states: state ? [state] : [] }),
    state ? call("run.search", { ...params, limit: 1, offset: 0 }) : null,
  ]);
  const advice =
    "Start one with `/orch:run PIPELINE TASK` in Claude Code, or `orchd run PIPELINE TASK` in a terminal. " +
    "`orchd pipelines` lists them.";
  return [
    heading("Runs", "Pipelines, in conversations and headless."),
    filters(
      searchBox("Search ids, pipelines, tasks and branches"),
      stateChoices(inAnyState?.totals ?? totals, state),
      periods(),
    ),
    runs.length
      ? card("Newest first", `${count(totals.runs, "run")} · cost ${cost(totals)}`, runTable(runs))
      : noRows("runs", totals.runs, advice),
    pager(totals.runs),
  ];
}
