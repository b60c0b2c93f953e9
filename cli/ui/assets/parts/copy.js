// Text that is shown exactly as it is, and can be copied.

import { html } from "../dom.js";
import { count } from "../format.js";
import { Component, h } from "../vendor/preact.js";

/** @import { Child } from "../dom.js" */

/** A longer text may scroll, so its title says how long it is. */
const FEW_LINES = 7;

/** @typedef {{ text: string, what: string }} Props */
/** @typedef {{ outcome?: string }} State */

/** @extends {Component<Props, State>} */
class CopyButton extends Component {
  copy = async () => {
    const outcome = await navigator.clipboard.writeText(this.props.text).then(
      () => "Copied",
      () => "Not copied",
    );
    this.setState({ outcome });
    setTimeout(() => this.setState({ outcome: undefined }), 2000);
  };

  render() {
    const label = this.state.outcome ?? "Copy";
    const attributes = {
      onClick: this.copy,
      "aria-label": `${label}: ${this.props.what}`,
      "aria-live": "polite",
    };
    return html("button.copy", attributes, label);
  }
}

/**
 * @param {string} text
 * @param {string} what it is, for a screen reader
 */
export const copyButton = (text, what) => h(CopyButton, { text, what });

/**
 * @param {string[]} lines shell commands
 * @param {(line: string) => Child} [extra] what else stands beside one
 */
export function commands(lines, extra) {
  const rows = lines.map((line) =>
    html("li", { key: line }, html("code", {}, line), copyButton(line, line), extra?.(line)),
  );
  return lines.length > 0 && html("ul.commands", {}, rows);
}

/**
 * A titled text with its lines as they are.
 * @param {string} title
 * @param {string} text
 * @param {{ style?: string, shown?: Child }} options `shown` stands in for the text on the screen
 */
export function block(title, text, { style = "text", shown = text } = {}) {
  const lines = text.trimEnd().split("\n").length;
  return html(
    `div.block.${style}`,
    { key: title },
    html(
      "div.block-head",
      {},
      html("span", { dir: "auto" }, title, lines > FEW_LINES && `, ${count(lines, "line")}`),
      copyButton(text, title),
    ),
    html("pre", { tabindex: 0 }, shown),
  );
}
