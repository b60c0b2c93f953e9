// Headings, cards and the other small pieces that views share.

import { Unreachable } from "../daemon.js";
import { html } from "../dom.js";
import { ago, spaced } from "../format.js";

/** @import { Child } from "../dom.js" */

const tones = {
  good: ["completed", "delivered", "done"],
  busy: ["running", "requested", "offered", "open"],
  warn: [
    "waiting",
    "paused",
    "blocked",
    "awaiting_approval",
    "no_result",
    "unconfirmed",
    "capped",
    "stalled",
    "warned",
    "asleep",
    "stale",
  ],
  bad: ["failed", "denied", "refused", "interrupted"],
};

/** @param {string} status of an agent, a run, a step, a handoff or a loop */
export const tone = (status) => Object.entries(tones).find(([, all]) => all.includes(status))?.[0] ?? "idle";

/** @param {string} status */
export const badge = (status) => html(`span.badge.${tone(status)}`, {}, spaced(status));

/** @param {string} time */
export const when = (time) =>
  html("time", { datetime: time, title: new Date(time).toLocaleString() }, ago(time));

/**
 * A user's or a model's words within a line, in their own direction.
 * @param {string} text
 */
export const words = (text) => html("bdi", {}, text);

/**
 * The same as a paragraph, with their line breaks.
 * @param {string} text
 */
export const paragraph = (text) => html("p.words", { dir: "auto" }, text);

/** @param {string} text in which backticks mark code */
export const prose = (text) =>
  text.split(/`([^`\n]*)`/).map((part, index) => (index % 2 ? html("code", {}, part) : part));

/**
 * @param {string} title
 * @param {Child[]} facts
 */
export function heading(title, ...facts) {
  const items = facts.map((fact) => fact && html("span", {}, fact));
  return html(
    "div.heading",
    { key: "heading" },
    html("h1", { dir: "auto" }, title),
    html("p.facts", {}, items),
  );
}

/**
 * @param {string} title
 * @param {Child} note
 * @param {Child[]} content
 */
export function card(title, note, ...content) {
  const head = html("div.card-head", {}, html("h2", {}, title), note && html("span.muted", {}, note));
  return html("section.card", { key: title }, head, content);
}

/** @param {[label: string, value: string, note?: string][]} figures */
export function stats(...figures) {
  const items = figures.map(([label, value, note]) =>
    html("div", {}, html("dt", {}, label), html("dd", {}, value, note && html("small", {}, note))),
  );
  return html("dl.stats", { key: "stats" }, items);
}

/**
 * Says why there is nothing to show, and what would change that.
 * @param {string} title
 * @param {string} advice
 */
export function empty(title, advice) {
  return html("div.empty", {}, html("strong", {}, title), html("p", {}, prose(advice)));
}

/**
 * A part of a page that says why it cannot be read, so that the rest is still shown.
 * @param {() => Promise<Child>} read
 */
export async function orReason(read) {
  try {
    return await read();
  } catch (error) {
    if (error instanceof Unreachable || !(error instanceof Error)) throw error;
    return html("p.fault", {}, prose(error.message));
  }
}

/** @param {[style: string, label: string][]} entries */
export function legend(...entries) {
  const items = entries.map(([style, label]) => html("span", {}, html(`i.${style}`), label));
  return html("span.legend", {}, items);
}
