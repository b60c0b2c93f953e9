// One try at a step: what it was given, and all that came of it.

import { call, post } from "../daemon.js";
import { html } from "../dom.js";
import { cost, moment, sum, timeSum } from "../format.js";
import { briefBlock } from "../parts/brief.js";
import { block } from "../parts/copy.js";
import { panel } from "../parts/panel.js";
import { badge, orReason } from "../parts/text.js";
import { isOpen } from "../place.js";
import { address } from "../route.js";
import { logBlock } from "./log.js";
import { repeatedRound } from "./tree.js";

/** @import { Node } from "./tree.js" */

/** @type {Record<string, string>} */
const hostNames = { claude: "Claude Code", codex: "Codex" };

/**
 * When a worker is killed, its attempt is ended at the last word from it, which may be long before.
 * @param {Api.Attempt} attempt
 */
export const mayHaveRunLonger = ({ status }) => status === "interrupted";

/** @param {Api.Attempt[]} attempts */
export function timeOf(attempts) {
  const spans = attempts.map(
    ({ started_at, ended_at }) => (ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at),
  );
  const total = spans.reduce((total, span) => total + span, 0);
  return timeSum(total, attempts.some(mayHaveRunLonger));
}

/**
 * The command or prompt that an attempt was given. Attempt 0 stands for one that has not begun.
 * @param {string} run_id
 * @param {Api.Step} step
 * @param {number} attempt
 */
export function inputBlock(run_id, step, attempt) {
  return orReason(async () => {
    const { text, is_template, is_cut } = await post("run/input", { run_id, step: step.id, attempt });
    const name = step.kind === "approval" ? "Question" : step.kind === "agent" ? "Prompt" : "Command";
    const title = `${name}${is_template ? ", as the pipeline has it" : ""}${is_cut ? ", without its start" : ""}`;
    return text && block(title, text, { style: "input" });
  });
}

/**
 * @param {string} id an execution's
 * @param {string} name the panel's
 */
async function briefPanel(id, name) {
  const read = async () => briefBlock(await call("execution.get", { id }), "The prompt that it ran with");
  return panel({ name }, "Brief", isOpen(name) && (await orReason(read)));
}

/**
 * @param {Api.Run} run
 * @param {Node} node
 * @param {Api.Attempt} attempt
 * @param {string} name the attempt's panel's
 */
async function content(run, { step, children }, attempt, name) {
  const { number, error, refusals = [], report, output, artifacts = [], execution_id, host } = attempt;
  const source = { run_id: run.run_id, step: step.id, attempt: number };
  const hasRun = children.length === 0 && attempt.status !== "skipped";
  const isHeadless = hasRun && step.kind !== "approval" && !run.driver?.session;
  const [input, log] = await Promise.all([
    hasRun &&
      (execution_id ? briefPanel(execution_id, `brief of ${name}`) : inputBlock(run.run_id, step, number)),
    hasRun && logBlock("Log", source, isHeadless && !attempt.ended_at),
  ]);
  const facts = [
    moment(attempt.started_at),
    host && (hostNames[host] ?? host),
    execution_id && html("a", { href: address("agent", execution_id) }, "The agent's page"),
  ];
  // The step's own text keeps numbers as they were printed.
  const exact = attempt === step.attempts.at(-1) && step.output_text;
  const printed = step.kind === "shell" ? "Printed" : "Report";
  return [
    error && block("Error", error, { style: "error" }),
    refusals.length > 0 && block("Calls that the host refused", refusals.join("\n"), { style: "refusals" }),
    html(
      "p.facts",
      { key: "facts" },
      facts.map((fact) => fact && html("span", {}, fact)),
    ),
    input,
    // A command's log holds all that it printed.
    report &&
      report !== error &&
      !(log && step.kind === "shell") &&
      block(printed, report, { style: "report" }),
    (output ?? null) !== null &&
      block("Output", exact || JSON.stringify(output, null, 2), { style: "output" }),
    artifacts.length > 0 && block("Files", artifacts.join("\n")),
    log,
  ];
}

/**
 * @param {Api.Run} run
 * @param {Node} node
 * @param {Api.Attempt} attempt
 */
export async function attemptPanel(run, node, attempt) {
  const { step } = node;
  const name = `attempt ${attempt.number} at ${step.id}`;
  const byDefault = attempt === step.attempts.at(-1);
  const hasRounds = repeatedRound(node) !== null;
  const hasSpent = attempt.tokens || attempt.cost_usd || attempt.tokens_unknown || attempt.cost_unknown;
  const figures = [
    timeOf([attempt]),
    hasSpent && `tokens ${sum(attempt.tokens, attempt.tokens_unknown)}`,
    hasSpent && `cost ${cost(attempt)}`,
  ];
  const summary = [
    html("b", {}, `Attempt ${attempt.number}`),
    hasRounds && html("span.muted", {}, `round ${attempt.round}`),
    badge(attempt.status),
    html("span.figures", {}, figures.filter(Boolean).join(" · ")),
    attempt.error && html("small.gist", { dir: "auto" }, attempt.error.split("\n")[0]),
  ];
  const shown = isOpen(name, byDefault) && (await content(run, node, attempt, name));
  return panel({ name, style: "attempt", byDefault }, summary, shown);
}
