// What narrows a listing and turns its pages. All of it is kept in the address.

import { html } from "../dom.js";
import { addressWith, currentRoute, scope } from "../route.js";
import { empty } from "./text.js";

/** @import { Child } from "../dom.js" */

/** @param {string} label */
export function searchBox(label) {
  const value = currentRoute().query.get("q") ?? "";
  return html("input", {
    type: "search",
    name: "q",
    dir: "auto",
    value,
    placeholder: label,
    "aria-label": label,
  });
}

/**
 * Links that each give one parameter of the address a value.
 * @param {string} label
 * @param {string} parameter
 * @param {[value: string, label: string][]} options
 */
export function choices(label, parameter, options) {
  const chosen = currentRoute().query.get(parameter) ?? "";
  const links = options.map(([value, text]) => {
    const href = addressWith({ [parameter]: value });
    return html("a", { key: value, href, "aria-current": value === chosen && "true" }, text);
  });
  return html("span.choices", { role: "group", "aria-label": label }, links);
}

export const periods = () =>
  choices("Period", "days", [
    ["1", "24 hours"],
    ["7", "7 days"],
    ["30", "30 days"],
    ["", "All time"],
  ]);

/**
 * The start of the chosen period.
 * @param {Route} route
 */
export function periodStart({ query }) {
  const days = Number(query.get("days"));
  return days > 0 ? new Date(Date.now() - days * 24 * 60 * 60 * 1000) : null;
}

/** @param {Child[]} controls */
export const filters = (...controls) => html("div.filters", { key: "filters" }, controls);

/**
 * Says which rows are shown, with links to the neighbouring pages that exist.
 * @param {number} total on all pages
 */
export function pager(total) {
  const { offset, limit } = scope(currentRoute());
  if (total === 0 || (offset === 0 && total <= limit)) return null;
  const link = (/** @type {string} */ label, /** @type {number} */ start, /** @type {string} */ rel) =>
    html("a", { rel, href: addressWith({ offset: start > 0 ? String(start) : "" }) }, label);
  const lastPage = Math.floor((total - 1) / limit) * limit;
  return html(
    "p.pager",
    { key: "pager" },
    offset > 0 && link("← Previous", Math.min(lastPage, offset - limit), "prev"),
    offset < total &&
      html("span.muted", {}, `${offset + 1} to ${Math.min(total, offset + limit)} of ${total}`),
    offset + limit < total && link("Next →", offset + limit, "next"),
  );
}

/**
 * Says why a listing has no rows.
 * @param {string} noun in the plural
 * @param {number} total
 * @param {string} advice on how the first one comes about
 */
export function noRows(noun, total, advice) {
  const { query } = currentRoute();
  if (total > 0) return empty("This page is past the end", `The ${noun} are on earlier pages.`);
  if (["q", "state", "days", "project"].some((name) => query.get(name)?.trim())) {
    return empty(`No ${noun} match`, "Try fewer words or filters, or choose all projects.");
  }
  return empty(`No ${noun} yet`, advice);
}
