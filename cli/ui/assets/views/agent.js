import { call } from "../daemon.js";
import { html } from "../dom.js";
import { amount, count, moment, UNKNOWN } from "../format.js";
import { briefBlock } from "../parts/brief.js";
import { block } from "../parts/copy.js";
import { handoffTable } from "../parts/handoffs.js";
import { badge, card, empty, heading, legend, stats, when } from "../parts/text.js";
import { agentName, timeTaken } from "../parts/timeline.js";
import { address } from "../route.js";

/** @param {Api.ExecutionDetail} execution */
function briefCard(execution) {
  const { brief, brief_parts, start_context } = execution;
  const hasAdditions = start_context || brief_parts.some(({ added }) => added);
  return card(
    "Brief",
    hasAdditions ? legend(["added", "added by orchd"]) : "orchd added nothing",
    brief
      ? briefBlock(execution, "The prompt that it ran with")
      : empty("No prompt was seen", "The host started this agent without an Agent call."),
    start_context &&
      block("Also sent as it started, which the host does not confirm", start_context, {
        shown: html("mark", {}, start_context),
      }),
  );
}

/** @param {Api.ExecutionDetail} execution */
function reportCard({ report, error, summary, ended_at, files_changed }) {
  const files = files_changed.map((path) => html("li", { key: path }, html("code", {}, path)));
  const missing = ended_at
    ? empty("No report", (!error && summary) || "The agent ended without one.")
    : empty("No report yet", "It appears here when the agent stops.");
  const title = error ? "From before the error" : ended_at ? "Its last word" : "From its last stop";
  return card(
    "Report",
    null,
    report ? block(title, report, { style: "report" }) : missing,
    files.length > 0 && html("h3", {}, `${count(files.length, "file")} changed`),
    files.length > 0 && html("ul", {}, files),
  );
}

/** @param {Api.ExecutionDetail["messages"]} messages */
function messagesCard(messages) {
  const blocks = messages.map(({ time, text }, index) =>
    block(`Message ${index + 1}, ${moment(time)}`, text),
  );
  return card("Messages", "Sent to it after its start", blocks);
}

/** @param {Route} route */
export async function agent({ id }) {
  const execution = await call("execution.get", { id });
  const { parent, run_id, step, error, periods, messages, received, sent } = execution;
  return [
    heading(
      agentName(execution),
      badge(execution.status),
      when(execution.started_at),
      html("a", { href: address("session", execution.session_id) }, "Session"),
      parent && html("a", { href: address("agent", parent) }, "Parent agent"),
      run_id &&
        html("a", { href: address("run", run_id, step ? { step } : {}) }, `Step ${step} of ${run_id}`),
    ),
    error && html("div.callout.bad", { key: "error" }, block("Error", error, { style: "error" })),
    stats(
      ["Spawned as", execution.subagent_type],
      ["Model", execution.model ?? UNKNOWN],
      [
        "Time at work",
        timeTaken(execution),
        periods.length > 1 ? `resumed ${count(periods.length - 1, "time")}` : "",
      ],
      ["Tokens", amount(execution.tokens)],
    ),
    messages.length > 0 && messagesCard(messages),
    received.length > 0 && card("Handoffs received", null, handoffTable(received)),
    html("div.beside", { key: "texts" }, briefCard(execution), reportCard(execution)),
    sent.length > 0 && card("Handoffs sent", null, handoffTable(sent)),
  ];
}
