import { call } from "../daemon.js";
import { html } from "../dom.js";
import { count } from "../format.js";
import { choices, filters, noRows, pager, searchBox } from "../parts/listing.js";
import { table } from "../parts/table.js";
import { badge, card, heading, paragraph, when, words } from "../parts/text.js";
import { address, scope, searched } from "../route.js";

/** @type {Record<string, string[]>} */
const statusesOf = {
  completed: ["completed"],
  failed: ["failed", "no_result", "interrupted", "denied"],
  blocked: ["blocked"],
};

/** @param {Api.Decision} decision */
function row(decision) {
  const { agent, task, summary, excerpt, is_pruned, quality_parts, downstream_agents } = decision;
  const parts = quality_parts.map(({ observed, points }) => `${points > 0 ? "+" : ""}${points} ${observed}`);
  const about = [
    is_pruned ? html("b", {}, agent) : html("a", { href: address("agent", decision.execution_id) }, agent),
    paragraph(summary),
    html("small", {}, "Task: ", words(task)),
    excerpt && html("small.excerpt", {}, "Match: ", words(excerpt)),
    downstream_agents.length > 0 && html("small", {}, `Next: ${downstream_agents.join(", ")}`),
    is_pruned && html("small", {}, "Its session is no longer stored."),
  ];
  const quality = html("abbr", { title: parts.join("\n") }, String(decision.quality_score));
  return {
    key: decision.id,
    cells: [about, badge(decision.status), decision.category, quality, when(decision.time)],
  };
}

/** @param {Route} route */
export async function decisions(route) {
  const query = searched(route);
  const statuses = statusesOf[route.query.get("state") ?? ""] ?? [];
  const { decisions, total } = await call("decision.list", { ...scope(route), query, statuses });
  const list = table(["Decision", "State", "Category", "Quality", "When"], decisions.map(row));
  return [
    heading("Decisions", "What each agent concluded."),
    filters(
      searchBox("Search tasks and reports"),
      choices("State", "state", [
        ["", "All"],
        ["completed", "Completed"],
        ["failed", "Failed"],
        ["blocked", "Blocked"],
      ]),
    ),
    decisions.length
      ? card(query ? "Best match first" : "Newest first", count(total, "decision"), list)
      : noRows("decisions", total, "Each agent that finishes leaves one here."),
    pager(total),
  ];
}
