// What surrounds every view: the project menu, the notices and the theme.

import { call } from "./daemon.js";
import { byId, html, update } from "./dom.js";
import { folderName } from "./format.js";
import { prose } from "./parts/text.js";
import { currentRoute } from "./route.js";

const linkNotices = {
  live: null,
  stopped: "The daemon is stopped. The next hook event starts it, as does `orchd status`.",
  hung: "orchd does not answer, so this page may be out of date. If that lasts, run `orchd doctor`.",
  closed: "`orchd ui` has ended. Run it again, and open the new address.",
};

/** @param {import("./daemon.js").State} state */
export function showLink({ link, notice }) {
  byId("link").dataset.link = link;
  update(byId("link"), link === "hung" ? "no answer" : link);
  const fault = linkNotices[link];
  update(byId("connection"), fault && html("p.bad", {}, prose(fault)));
  update(byId("notices"), notice && html("p", {}, prose(notice)));
}

/**
 * Says how an action went, where it is seen from anywhere on the page.
 * @param {string | null} text
 * @param {string} tone
 */
export function announce(text, tone = "good") {
  const dismiss = html("button", { onClick: () => announce(null) }, "Dismiss");
  update(byId("outcome"), text && html(`p.${tone}`, {}, html("span.words", {}, prose(text)), dismiss));
}

export async function showProjects() {
  const { projects } = await call("project.list", {});
  const chosen = currentRoute().query.get("project") ?? "";
  const paths = [...new Set([...projects, chosen])].filter(Boolean).sort();
  const names = paths.map(folderName);
  const options = paths.map((path) => {
    const name = folderName(path);
    const isUnique = names.indexOf(name) === names.lastIndexOf(name);
    return html("option", { key: path, value: path }, isUnique ? name : path);
  });
  const menu = /** @type {HTMLSelectElement} */ (byId("project"));
  update(menu, [html("option", { value: "" }, "All projects"), ...options]);
  menu.value = chosen;
}

export function restoreTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  localStorage.setItem("theme", (localStorage.getItem("theme") ?? system) === "dark" ? "light" : "dark");
  restoreTheme();
}
