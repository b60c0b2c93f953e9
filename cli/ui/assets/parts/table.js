import { html } from "../dom.js";

/** @import { Child } from "../dom.js" */
/** @typedef {{ key: string, cells: Child[] }} Row its key keeps its focus when other rows arrive */

/**
 * A table whose first column takes the spare width. On a narrow screen each row becomes a block.
 * @param {string[]} headers
 * @param {Row[]} rows
 */
export function table(headers, rows) {
  const head = headers.map((header) => html("th", { scope: "col" }, header));
  const body = rows.map(({ key, cells }) =>
    html(
      "tr",
      { key },
      cells.map((cell, index) => html("td", { "data-label": headers[index] }, cell)),
    ),
  );
  return html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body));
}

/**
 * A bar for `value`, with a tick at `mark`. Both are fractions of its length.
 * @param {string} tone
 * @param {number} value
 * @param {number | null} mark
 */
export function meter(tone, value, mark = null) {
  return html(
    `svg.meter.${tone}`,
    { "aria-hidden": "true" },
    html("rect.track", { y: 3, width: "100%", height: 6, rx: 3 }),
    html("rect.fill", { y: 3, width: `${100 * value}%`, height: 6, rx: 3 }),
    mark !== null && html("rect.mark", { x: `${100 * mark}%`, width: 2, height: 12 }),
  );
}
