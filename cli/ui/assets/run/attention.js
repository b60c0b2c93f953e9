// The top of a run's page: what went wrong, what is asked, and how to go on.

import { html } from "../dom.js";
import { count, spaced } from "../format.js";
import { block } from "../parts/copy.js";
import { panel } from "../parts/panel.js";
import { paragraph, prose, tone } from "../parts/text.js";
import { isOpen } from "../place.js";
import { answerControls, nextCommands } from "./actions.js";
import { stepAddress } from "./graph.js";
import { logBlock } from "./log.js";
import { wakeNote } from "./summary.js";
import { isOutOfRounds, lineage, questions, redoRule, repeatedRound, troubles } from "./tree.js";

/** @import { Child } from "../dom.js" */
/** @import { Node, Tree } from "./tree.js" */

/** How many errors, and how many questions, are shown without a click. */
const AT_FIRST = 3;
/** Each log costs a request at each drawing. The others are in their steps' panels. */
const MOST_LOGS = 20;

/**
 * @param {string} noun
 * @param {Node[]} nodes
 * @param {(node: Node, index: number) => Child | Promise<Child>} draw
 */
async function firstOf(noun, nodes, draw) {
  const name = `further ${noun}s`;
  const further = nodes.length - AT_FIRST;
  const drawn = await Promise.all((further > 0 && isOpen(name) ? nodes : nodes.slice(0, AT_FIRST)).map(draw));
  return [
    drawn.slice(0, AT_FIRST),
    further > 0 && panel({ name }, count(further, `more ${noun}`), drawn.slice(AT_FIRST)),
  ];
}

/**
 * Says why a failure did not send the work back again.
 * @param {Node} node
 */
export function roundsNote(node) {
  const spent = lineage(node).find(isOutOfRounds);
  const rule = spent && redoRule(spent);
  return rule && html("p.words", {}, prose(`The work has gone back to \`${rule.redo}\` as often as it may.`));
}

/**
 * @param {Node} node
 * @param {string} predicate
 */
function title(node, predicate) {
  const round = repeatedRound(node) !== null && ` in round ${node.step.round}`;
  return html("h2", {}, html("a", { href: stepAddress(node) }, node.step.id), ` ${predicate}`, round);
}

/**
 * A command's error holds only the end of what it printed, so its log stands beside it.
 * @param {Api.Run} run
 * @param {Node} node
 * @param {boolean} withLog
 */
async function trouble({ run_id }, node, withLog) {
  const { id, kind, status, attempts } = node.step;
  const { number, error, refusals = [] } = attempts.at(-1) ?? {};
  const isCommand = kind === "shell" || kind === "checks";
  const log =
    withLog &&
    isCommand &&
    number !== undefined &&
    (await logBlock("Log", { run_id, step: id, attempt: number }, false));
  return html(
    `section.callout.trouble.${tone(status)}`,
    { key: `trouble ${id}` },
    title(node, status === "failed" ? "failed" : `is ${spaced(status)}`),
    roundsNote(node),
    html(
      isCommand ? "div.texts.printed" : "div.texts",
      {},
      block("Error", error ?? "No reason was given.", { style: "error" }),
      refusals.length > 0 && block("Calls that the host refused", refusals.join("\n"), { style: "refusals" }),
      log,
    ),
  );
}

/**
 * @param {Api.Run} run
 * @param {Node} node
 */
function question({ run_id }, node) {
  const { step } = node;
  return html(
    "section.callout.question.warn",
    { key: `question ${step.id} ${step.question_id}` },
    title(node, "asks for your approval"),
    paragraph(step.question ?? ""),
    answerControls(run_id, node),
  );
}

/**
 * @param {Tree} tree
 * @param {Api.RunSummary} summary
 */
export async function attention(tree, summary) {
  const { run } = tree;
  const [errors, asked] = await Promise.all([
    firstOf("error", troubles(tree), (node, index) => trouble(run, node, index < MOST_LOGS)),
    firstOf("question", questions(tree), (node) => question(run, node)),
  ]);
  // In these states the reason is the gist of what stands above in full.
  const reason = !["failed", "blocked", "waiting"].includes(run.status) && run.reason;
  const [next, wakes] = [nextCommands(run, run.driver), wakeNote(summary)];
  return [
    errors,
    asked,
    (reason || wakes || next) &&
      html(
        `section.next${reason ? `.callout.${summary.need === "failure" ? "bad" : tone(summary.state)}` : ""}`,
        { key: "next" },
        (reason || wakes) && html("p.words", {}, prose([reason, wakes].filter(Boolean).join(" "))),
        next,
      ),
  ];
}
