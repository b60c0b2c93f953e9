import { html, requestDraw } from "../dom.js";
import { isOpen, setOpen } from "../place.js";

/** @import { Child } from "../dom.js" */

/**
 * Content that the reader can open and shut. The view is then drawn again, so it need only fetch
 * what `isOpen(name)` says is shown.
 * @param {{ name: string, style?: string, byDefault?: boolean, isTarget?: boolean }} options
 * @param {Child} summary
 * @param {Child[]} content
 */
export function panel({ name, style = "plain-panel", byDefault, isTarget = false }, summary, ...content) {
  // The browser's own `toggle` event comes late, and a drawing in between would undo the click.
  const onClick = (/** @type {Event} */ event) => {
    event.preventDefault();
    const details = /** @type {HTMLDetailsElement} */ (
      /** @type {Element} */ (event.currentTarget).parentElement
    );
    details.open = !details.open;
    setOpen(name, details.open);
    requestDraw();
  };
  return html(
    `details.${style}`,
    {
      key: name,
      ref: (/** @type {HTMLDetailsElement | null} */ details) =>
        void details?.toggleAttribute("open", isOpen(name, byDefault)),
    },
    html("summary", { "data-panel": name, "data-target": isTarget && "", onClick }, summary),
    html("div.content", {}, content),
  );
}
