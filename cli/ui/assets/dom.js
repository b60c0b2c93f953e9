// Describes the page for Preact, which changes only what differs. Strings only ever become text and
// attribute values. Give each member of a list a `key`, so that it keeps its element when it moves.

import { h, render } from "./vendor/preact.js";

/** @typedef {import("./vendor/preact.js").VNode<any>} Markup */
/** @typedef {Markup | string | null | undefined | false | Children} Child */
/** @typedef {Child[]} Children */

/**
 * An HTML or SVG element. An attribute that is `false` is left out.
 * @param {string} tag which may carry classes, as in `p.muted`
 * @param {Record<string, unknown>} attributes
 * @param {Children} children
 * @returns {Markup}
 */
export function html(tag, attributes = {}, ...children) {
  const [name = "", ...classes] = tag.split(".");
  const given = Object.entries({ class: classes.join(" ") || false, ...attributes });
  return h(name, Object.fromEntries(given.filter(([, value]) => value !== false)), ...children);
}

/**
 * @param {Element} parent
 * @param {Child} content
 */
export function update(parent, content) {
  const focused = document.activeElement;
  render(content, parent);
  // Some browsers drop the focus of an element that is moved.
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`index.html has no #${id}`);
  return element;
}

/** The width in pixels that a figure inside a card can use. */
export function figureWidth() {
  const cardPadding = 34;
  return byId("view").clientWidth - cardPadding;
}

/** Asks for the view to be drawn again, when something other than the daemon has changed it. */
export function requestDraw() {
  dispatchEvent(new Event("stale"));
}
