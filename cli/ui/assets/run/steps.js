// A run's steps as panels, each with its attempts, and with its items or nested steps within it.

import { html } from "../dom.js";
import { amount, clip, cost, count, spaced, sum } from "../format.js";
import { block } from "../parts/copy.js";
import { panel } from "../parts/panel.js";
import { badge, words } from "../parts/text.js";
import { isOpen } from "../place.js";
import { attemptPanel, inputBlock, timeOf } from "./attempt.js";
import { tally } from "./graph.js";
import { isStuck, itemText, leaves } from "./tree.js";

/** @import { Child } from "../dom.js" */
/** @import { Node, Tree } from "./tree.js" */

/** How many of the steps that run or are stuck start open. */
const MOST_OPEN = 3;

/** @param {Node} node */
export const stepPanelName = ({ step }) => `step ${step.id}`;

/** @param {Node} node */
function description(node) {
  const { step, definition, children } = node;
  if (node.isItem) return words(clip(itemText(node), 80));
  if (node.isList) return children.length ? `${count(children.length, "item")}: ${tally(children)}` : "list";
  if (step.kind === "pipeline") return `pipeline ${definition?.pipeline}`;
  return step.agent === node.name ? null : (step.agent ?? definition?.uses ?? spaced(step.kind));
}

/** @param {Node} node */
function summary(node) {
  const { step } = node;
  const steps = leaves(node).map((leaf) => leaf.step);
  const attempts = steps.flatMap((leaf) => leaf.attempts).filter(({ status }) => status !== "skipped");
  const tokens = steps.reduce((total, leaf) => total + leaf.tokens, 0);
  const areUnknown = steps.some((leaf) => leaf.tokens_unknown);
  const spent = {
    cost_usd: attempts.reduce((total, { cost_usd }) => total + cost_usd, 0),
    cost_unknown: attempts.some(({ cost_unknown }) => cost_unknown),
    tokens_unknown: areUnknown,
  };
  const estimate = step.estimated_tokens && `about ${amount(step.estimated_tokens)} expected`;
  const isWork = node.children.length === 0 && step.kind !== "approval" && attempts.length > 0;
  const figures = [
    node.children.length === 0 && attempts.length > 1 && count(attempts.length, "attempt"),
    isWork && timeOf(attempts),
    (tokens > 0 || areUnknown) && `tokens ${sum(tokens, areUnknown)}`,
    estimate,
    spent.cost_usd > 0 && cost(spent),
  ];
  return [
    html("b", { dir: "auto" }, node.name),
    badge(step.status),
    step.stale && badge("stale"),
    html("span.muted", {}, description(node)),
    html("span.figures", {}, figures.filter(Boolean).join(" · ")),
  ];
}

/**
 * What the failures that last sent the work back to this step had to say.
 * @param {Tree} tree
 * @param {Api.Step} step
 */
function feedback({ nodes }, { feedback = [] }) {
  return feedback.map(({ step, attempt }) => {
    const failed = nodes.get(step)?.step.attempts.find(({ number }) => number === attempt);
    const text = [...new Set([failed?.error, failed?.report])].filter(Boolean).join("\n\n");
    return text && block(`Feedback from ${step}, attempt ${attempt}`, text, { style: "feedback" });
  });
}

/** @param {Node} node */
function notes({ step, definition, isItem }) {
  const when = !isItem && step.status === "skipped" && definition?.when !== undefined;
  return [
    when &&
      html("p.muted", {}, "Skipped, since this was false: ", html("code", {}, String(definition?.when))),
    step.status === "failed" && step.allow_failure && html("p.muted", {}, "The pipeline allows it to fail."),
    step.needs.length > 0 && html("p.muted", {}, `After ${step.needs.join(", ")}`),
  ];
}

/**
 * @param {Tree} tree
 * @param {Node} node
 * @param {string | null} target
 */
async function content(tree, node, target) {
  const { step, children } = node;
  // The attempts of a list or a nested pipeline only mark its beginnings, unless one went wrong there.
  const isHolder = node.isList || step.kind === "pipeline";
  const attempts = step.attempts.filter(({ status, error }) => (isHolder ? error : status !== "skipped"));
  const [input, panels, inner] = await Promise.all([
    !isHolder && attempts.length === 0 && !step.question && inputBlock(tree.run.run_id, step, 0),
    Promise.all(attempts.map((attempt) => attemptPanel(tree.run, node, attempt))),
    stepPanels(tree, children, target),
  ]);
  const question = step.question && block("Question", step.question);
  const item = itemText(node).length > 80 && block("Item", itemText(node));
  return [notes(node), item, feedback(tree, step), input, panels, question, inner];
}

/**
 * @param {Tree} tree
 * @param {Node[]} level steps that have one parent
 * @param {string | null} target the step that the address names
 * @returns {Promise<Child[]>}
 */
export function stepPanels(tree, level, target) {
  const notable = level.filter((node) => !node.isList && (isStuck(node) || node.step.status === "running"));
  const openAtFirst = new Set(notable.slice(0, MOST_OPEN));
  const draw = async (/** @type {Node} */ node) => {
    const [name, byDefault] = [stepPanelName(node), openAtFirst.has(node)];
    const shown = isOpen(name, byDefault) && (await content(tree, node, target));
    return panel({ name, style: "step", byDefault, isTarget: node.step.id === target }, summary(node), shown);
  };
  return Promise.all(level.map(draw));
}
