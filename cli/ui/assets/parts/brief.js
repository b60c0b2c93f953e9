import { html } from "../dom.js";
import { block } from "./copy.js";

/**
 * The prompt that an agent ran with, with orchd's additions marked. It copies as `orchd show --brief` prints.
 * @param {Api.ExecutionDetail} execution
 * @param {string} title
 */
export function briefBlock({ brief, brief_parts }, title) {
  // Inline elements, since a selection gains a line break at the edge of each block.
  const shown = brief_parts.map(({ text, added }) => html(added ? "mark" : "span", {}, text));
  return block(title, brief.trimEnd(), { style: "brief", shown });
}
