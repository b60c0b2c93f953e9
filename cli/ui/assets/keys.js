import { byId } from "./dom.js";

/** @param {1 | -1} step */
function moveFocus(step) {
  /** @type {NodeListOf<HTMLElement>} */
  const all = byId("view").querySelectorAll("a:not([tabindex='-1'], .choices a), summary");
  const stops = [...all].filter((stop) => stop.checkVisibility());
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const ahead = stops.filter((stop) => (document.activeElement?.compareDocumentPosition(stop) ?? 0) & side);
  ahead.at(step > 0 ? 0 : -1)?.focus();
}

/**
 * Single-key shortcuts. They are off while the user types.
 * @param {Record<string, () => void>} actions
 */
export function bindKeys(actions) {
  /** @type {typeof actions} */
  const all = {
    ...actions,
    j: () => moveFocus(1),
    k: () => moveFocus(-1),
    "?": () => byId("keys").togglePopover(),
  };
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target instanceof Element && event.target.matches("input, select, textarea")) {
      if (event.key === "Escape") byId("view").focus({ preventScroll: true });
      return;
    }
    const action = all[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });
}
