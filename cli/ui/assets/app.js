// Draws the view that the address names, and draws it again when the daemon reports a change.

import { follow, Unreachable } from "./daemon.js";
import { byId, html, update } from "./dom.js";
import { announce, restoreTheme, showLink, showProjects, switchTheme } from "./frame.js";
import { bindKeys } from "./keys.js";
import { empty, heading } from "./parts/text.js";
import { enter, leave, settle } from "./place.js";
import { address, addressWith, currentRoute, scope } from "./route.js";
import { agent } from "./views/agent.js";
import { compliance } from "./views/compliance.js";
import { decisions } from "./views/decisions.js";
import { handoffs } from "./views/handoffs.js";
import { inbox } from "./views/inbox.js";
import { run } from "./views/run.js";
import { runs } from "./views/runs.js";
import { session } from "./views/session.js";
import { sessions } from "./views/sessions.js";

const views = new Map(
  Object.entries({ inbox, runs, run, sessions, session, agent, handoffs, compliance, decisions }),
);
const tabs = ["inbox", "runs", "sessions", "handoffs", "compliance", "decisions"];
const tabsWithSearch = ["runs", "sessions", "decisions"];
/** @type {Record<string, string>} */
const parentTabs = { session: "sessions", agent: "sessions", run: "runs" };
const main = byId("view");

const activeTab = () => parentTabs[currentRoute().view] ?? currentRoute().view;

let lastStarted = 0;
let lastShown = 0;

async function draw() {
  const [number, hash, route] = [++lastStarted, location.hash, currentRoute()];
  let content;
  try {
    const view = views.get(route.view);
    if (!view) throw new Error(`There is no view named ${route.view}.`);
    [content] = await Promise.all([view(route), showProjects()]);
  } catch (error) {
    if (error instanceof Unreachable) return;
    const reason = error instanceof Error ? error.message : String(error);
    content = [heading("Dashboard"), empty("This cannot be shown", reason)];
  }
  // The reader may have moved on, or a later answer come first, while this one was on its way.
  if (hash !== location.hash || number < lastShown) return;
  lastShown = number;
  update(main, content);
  settle();
  document.title = `${main.querySelector("h1")?.textContent} · orchd`;
}

let isDrawing = false;
let isStale = false;

/** Draws at most a few times a second, however many changes arrive. */
async function redraw() {
  isStale = true;
  if (isDrawing || document.hidden) return;
  isDrawing = true;
  while (isStale) {
    isStale = false;
    await draw();
    await new Promise((resolve) => setTimeout(resolve, 250));
  }
  isDrawing = false;
}

let shownPage = "";

/** Follows the address to another page, or to another choice on the same page. */
async function navigate() {
  const route = currentRoute();
  const page = JSON.stringify([route.view, route.id, scope(route).offset]);
  if (shownPage) leave();
  enter(page === shownPage);
  lastShown = lastStarted + 1;
  if (page !== shownPage) {
    update(main, null);
    announce(null);
    if (shownPage) main.focus({ preventScroll: true });
  }
  shownPage = page;
  const link = (/** @type {string} */ tab) =>
    html("a", { href: address(tab), "aria-current": tab === activeTab() && "page" }, tab);
  update(byId("tabs"), tabs.map(link));
  await draw();
}

/** @param {string} hash */
async function open(hash) {
  if (hash !== location.hash) history.pushState(null, "", hash);
  await navigate();
}

addEventListener("popstate", navigate);
addEventListener("pagehide", leave);
addEventListener("resize", redraw);
addEventListener("stale", draw);
byId("skip").addEventListener("click", () => main.focus());
byId("theme").addEventListener("click", switchTheme);
byId("project").addEventListener("change", ({ target }) => {
  const project = /** @type {HTMLSelectElement} */ (target).value;
  const isList = currentRoute().view === activeTab();
  open(isList ? addressWith({ project }) : `#/${activeTab()}?${new URLSearchParams({ project })}`);
});
// A link to the present address, as to a step that was shut again, is followed as if for the first time.
main.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a");
  if (!link || link.href !== location.href || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "");
  navigate();
});
main.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  history.replaceState(history.state, "", addressWith({ [target.name]: target.value }));
  redraw();
});
bindKeys({
  ...Object.fromEntries(tabs.map((tab, index) => [index + 1, () => open(address(tab))])),
  t: switchTheme,
  "/": async () => {
    const tab = tabsWithSearch.includes(activeTab()) ? activeTab() : "decisions";
    if (!main.querySelector("input")) await open(address(tab));
    main.querySelector("input")?.focus();
  },
});
restoreTheme();
navigate();
follow(showLink, redraw);
