// The reader's place on a page: the open panels, the focus and the scroll. Each entry of the browser's
// history has its own, so that Back returns to it.

import { byId } from "./dom.js";

/** @typedef {{ name: string, index: number, top: number }} Focus */
/** @typedef {{ panels: Record<string, boolean>, scroll: number, focus: Focus | null }} Place */

let entry = "";
/** @type {Place["panels"]} */
let panels = {};
/**
 * Where to go once the page is drawn: to a stored place, to the start of a new page, or nowhere.
 * @type {Place | "start" | "stay" | null}
 */
let destination = null;

const controls = () => [...byId("view").querySelectorAll("a, button, summary, input, textarea")];

/**
 * What a control is known by on a later drawing of its page.
 * @param {Element} control
 */
function nameOf(control) {
  const names = ["href", "data-panel", "name"].map((attribute) => control.getAttribute(attribute));
  return names.find(Boolean) ?? control.textContent;
}

/** @param {string} name */
const controlsNamed = (name) => controls().filter((control) => nameOf(control) === name);

/** Stores the place. Call it while the page that is being left is still shown. */
export function leave() {
  if (destination) return;
  const control = controls().find((control) => control === document.activeElement);
  const focus = control && {
    name: nameOf(control),
    index: controlsNamed(nameOf(control)).indexOf(control),
    top: control.getBoundingClientRect().top,
  };
  try {
    sessionStorage.setItem(entry, JSON.stringify({ panels, scroll: scrollY, focus: focus ?? null }));
  } catch {
    // The storage is full. Forgetting the earlier places makes room for the next.
    sessionStorage.clear();
  }
}

/**
 * Takes up the place of the history's current entry.
 * @param {boolean} isSamePage as after a choice of filter, which leaves a reader where they are
 */
export function enter(isSamePage) {
  history.scrollRestoration = "manual";
  entry = history.state ?? crypto.randomUUID();
  history.replaceState(entry, "");
  /** @type {Place | null} */
  const stored = JSON.parse(sessionStorage.getItem(entry) ?? "null");
  panels = stored?.panels ?? (isSamePage ? { ...panels } : {});
  destination = stored ?? (isSamePage ? "stay" : "start");
}

/** Whether the reader has just followed a link here, as opposed to reading on or coming back. */
export const isArriving = () => typeof destination === "string";

/** Moves to the place, if this was the first drawing since `enter`. A view can mark a `data-target`. */
export function settle() {
  const target = byId("view").querySelector("[data-target]");
  if (isArriving() && target instanceof HTMLElement) {
    target.focus({ preventScroll: true });
    target.scrollIntoView();
  } else if (destination === "start") scrollTo(0, 0);
  else if (destination && destination !== "stay") restore(destination);
  destination = null;
}

/** @param {Place} place */
function restore({ scroll, focus }) {
  scrollTo(0, scroll);
  const control = focus && controlsNamed(focus.name)[focus.index];
  if (!focus || !(control instanceof HTMLElement || control instanceof SVGElement)) return;
  control.focus({ preventScroll: true });
  // Rows may have arrived above it in the meantime.
  const wasInView = focus.top >= 0 && focus.top < innerHeight;
  if (wasInView && scroll > 0) scrollBy(0, control.getBoundingClientRect().top - focus.top);
}

/**
 * A panel's default counts only when it is first seen, so no live change opens or shuts one.
 * @param {string} panel
 * @param {boolean} byDefault
 */
export function isOpen(panel, byDefault = false) {
  return (panels[panel] ??= byDefault);
}

/**
 * @param {string} panel
 * @param {boolean} open
 */
export function setOpen(panel, open) {
  panels[panel] = open;
}
