// A run as a graph. Each box leads to its step.

import { html } from "../dom.js";
import { clip, count, spaced } from "../format.js";
import { tone } from "../parts/text.js";
import { addressWith } from "../route.js";
import { flow } from "./flow.js";
import { isStuck, itemText, redoRule, repeatedRound } from "./tree.js";

/** @import { Child } from "../dom.js" */
/** @import { Node } from "./tree.js" */

/** Past this many, an item is a plain square with no number. */
const MOST_NUMBERED_ITEMS = 150;
const MOST_NAMED_ITEMS = 5;

/** @param {Node} node */
export const stepAddress = ({ step }) => addressWith({ step: step.id });

/** @param {Node} node */
const needsAPerson = (node) => isStuck(node) || node.step.status === "awaiting_approval";

/**
 * Counts steps by their status, as in `98 completed, 2 failed`.
 * @param {Node[]} nodes
 */
export function tally(nodes) {
  const statuses = nodes.map(({ step }) => step.status);
  const part = (/** @type {string} */ status) =>
    `${statuses.filter((other) => other === status).length} ${spaced(status)}`;
  return [...new Set(statuses)].map(part).join(", ");
}

/**
 * The start that all of these names share, up to a separator, if leaving it out is worth it.
 * @param {string[]} names
 */
function commonPrefix(names) {
  const [first = ""] = names;
  let length = 0;
  while (length < first.length && names.every((name) => name[length] === first[length])) length++;
  const prefix = /^.*[-_.]/.exec(first.slice(0, length))?.[0] ?? "";
  return prefix.length >= 8 && !names.includes(prefix) ? prefix : "";
}

/**
 * @param {Node} node
 * @param {string} label
 */
function caption(node, label) {
  const { step } = node;
  const rule = redoRule(node);
  const facts = [
    spaced(step.status),
    step.status === "failed" && step.allow_failure && "allowed",
    step.stale && "stale",
    repeatedRound(node) !== null && `round ${step.round}`,
  ];
  return [
    html("b", { dir: "auto" }, label),
    html("span", {}, facts.filter(Boolean).join(" · ")),
    rule && html("small", {}, `↺ ${rule.redo}, up to ${count(rule.max, "time")}`),
  ];
}

/** @param {Node[]} items */
function itemGrid(items) {
  const isNumbered = items.length <= MOST_NUMBERED_ITEMS;
  const cells = items.map((item, index) => {
    const title = `${item.name} ${clip(itemText(item), 80)}: ${spaced(item.step.status)}`;
    // The keyboard reaches the items through the list of steps, which spares it a stop at each square.
    const attributes = { key: item.name, href: stepAddress(item), title, "aria-label": title, tabindex: -1 };
    return html(`a.${tone(item.step.status)}`, attributes, isNumbered && String(index));
  });
  const named = items
    .filter(needsAPerson)
    .slice(0, MOST_NAMED_ITEMS)
    .map((item) => {
      const text = [
        `${item.name} `,
        html("bdi", {}, clip(itemText(item), 60)),
        `: ${spaced(item.step.status)}`,
      ];
      return html(
        `a.named-item.${tone(item.step.status)}`,
        { key: item.name, href: stepAddress(item) },
        text,
      );
    });
  return [
    html("small", {}, `${count(items.length, "item")}: ${tally(items)}`),
    html("div", {}, named),
    html(isNumbered ? "div.items" : "div.items.dense", {}, cells),
  ];
}

/**
 * @param {Node} node
 * @param {string} label
 * @returns {Child}
 */
function box(node, label = node.name) {
  const { step, children } = node;
  const style = `${tone(step.status)}.${step.status}`;
  const link = { href: stepAddress(node), title: step.id };
  if (children.length === 0 || step.status === "skipped") {
    return html(`a.box.${style}`, { key: step.id, ...link }, caption(node, label));
  }
  const inside = node.isList ? itemGrid(children) : graphOf(children);
  return html(`div.group.${style}`, { key: step.id }, html("a.caption", link, caption(node, label)), inside);
}

/**
 * Steps that are too many to stand side by side. Those that need a person come first.
 * @param {Node[]} nodes
 */
function stage(nodes) {
  const prefix = commonPrefix(nodes.map(({ name }) => name));
  const ordered = [...nodes.filter(needsAPerson), ...nodes.filter((node) => !needsAPerson(node))];
  return html(
    "div.stage",
    { key: "stage" },
    html("small", {}, `${nodes.length} steps side by side`),
    prefix && html("small", {}, html("b", {}, `${prefix}…`)),
    html(
      "div.members",
      {},
      ordered.map((node) => box(node, prefix ? `…${node.name.slice(prefix.length)}` : node.name)),
    ),
  );
}

/**
 * @param {Node[]} level steps that have one parent
 * @returns {Child}
 */
export function graphOf(level) {
  const byId = new Map(level.map((node) => [node.step.id, node]));
  const nodesOf = (/** @type {string[]} */ ids) => ids.flatMap((id) => byId.get(id) ?? []);
  const needs = level.flatMap(({ step }) =>
    step.needs.map((need) => ({
      from: need,
      to: step.id,
      style: "plain",
      title: `${step.id} needs ${need}`,
    })),
  );
  const returns = level.flatMap((node) => {
    const target = level.find(({ name }) => name === redoRule(node)?.redo);
    if (!target) return [];
    const hasFailed = node.step.attempts.some(({ status }) => status === "failed");
    const style = hasFailed && node.step.round > 1 ? "back.warn" : "back.idle";
    return {
      from: node.step.id,
      to: target.step.id,
      style,
      title: `If ${node.name} fails, ${target.name} is done again`,
    };
  });
  return flow({
    ids: [...byId.keys()],
    needs,
    returns,
    fitAbreast(ids) {
      const nodes = nodesOf(ids);
      const isShort = nodes.every(({ name }) => name.length <= 10);
      return nodes.every(({ children }) => children.length === 0) && nodes.length <= (isShort ? 3 : 2);
    },
    drawBox: (id) => nodesOf([id]).map((node) => box(node))[0],
    drawStage: (ids) => stage(nodesOf(ids)),
  });
}
