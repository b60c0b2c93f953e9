// What a run has changed, file by file.

import { post } from "../daemon.js";
import { html, requestDraw } from "../dom.js";
import { count } from "../format.js";
import { copyButton } from "../parts/copy.js";
import { panel } from "../parts/panel.js";
import { card, prose } from "../parts/text.js";
import { isOpen } from "../place.js";

/** A running step edits files with no word from the daemon, so the diff is read again this often. */
const REFRESH = 10_000;
/** How long the first drawing of a page waits for git. */
const PATIENCE = 700;
/** A diff of up to this many lines starts open. */
const SHORT_DIFF = 200;

/** @type {{ run_id: string, version: string, reading?: Promise<void>, result?: Api.Diff | Error } | undefined} */
let latest;

/**
 * The diff as it was last read. If git is slow, the page is drawn again once it has answered.
 * @param {Api.Run} run
 */
async function read({ run_id, updated_at, status }) {
  if (latest?.run_id !== run_id) latest = { run_id, version: "" };
  const entry = latest;
  const now = Math.floor(Date.now() / REFRESH);
  const version = `${updated_at} ${(status === "running" || entry.result instanceof Error) && now}`;
  if (!entry.reading && entry.version !== version) {
    entry.version = version;
    entry.reading = post("run/diff", { run_id })
      .catch((/** @type {Error} */ error) => error)
      .then((result) => {
        Object.assign(entry, { result, reading: undefined });
        requestDraw();
      });
  }
  if (!entry.result) await Promise.race([entry.reading, new Promise((done) => setTimeout(done, PATIENCE))]);
  return entry.result;
}

/**
 * Each file's lines, in the order of the files. A file that changed its type has two parts under one header.
 * @param {string} patch
 */
function byFile(patch) {
  /** @type {string[][]} */
  const files = [];
  for (const line of patch.replace(/\n$/, "").split("\n")) {
    if (line.startsWith("diff --git ") && line !== files.at(-1)?.[0]) files.push([]);
    files.at(-1)?.push(line);
  }
  return files;
}

/** @type {Record<string, string>} */
const lineStyles = { "+": "ins", "-": "del", "@": "span.hunk" };

/** @param {string[] | undefined} lines */
function patchLines(lines) {
  if (!lines) return html("p.muted", {}, "This file is past the end of the diff that is shown.");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const shown = lines.slice(Math.max(1, firstHunk));
  const marked = shown.map((line) => html(lineStyles[line[0] ?? ""] ?? "span", {}, `${line}\n`));
  return html("pre.patch", { dir: "ltr" }, marked);
}

/** @param {Api.Run} run */
export async function diffCard(run) {
  const diff = await read(run);
  if (!diff) return card("Changes", "Reading…");
  if (diff instanceof Error)
    return card("Changes", null, html("p.fault", {}, diff.message || "git gave no answer."));
  if (diff.unavailable) return card("Changes", null, html("p.muted", {}, prose(diff.unavailable)));

  const patches = byFile(diff.patch);
  const byDefault = patches.flat().length <= SHORT_DIFF;
  const files = diff.files.map(({ path, added, removed }, index) => {
    const name = `file ${path}`;
    const size =
      typeof added === "number"
        ? [html("ins", {}, `+${added}`), " ", html("del", {}, `−${removed}`)]
        : "binary";
    const summary = [html("code", {}, path), html("span.figures", {}, size)];
    return panel(
      { name, style: "file", byDefault },
      summary,
      isOpen(name, byDefault) && patchLines(patches[index]),
    );
  });
  const untracked = diff.untracked.map((path) => html("li", { key: path }, html("code", {}, path)));
  const note = [
    `${count(files.length, "file")} changed`,
    diff.base && [" since ", html("code", {}, diff.base.replace(/^([0-9a-f]{10})[0-9a-f]{30,}$/, "$1"))],
    diff.is_cut && ", too long to show whole",
    diff.patch && [" ", copyButton(diff.patch, "the diff")],
  ];
  return card(
    "Changes",
    note,
    files,
    untracked.length > 0 && [html("h3", {}, "New, and not yet added to git"), html("ul", {}, untracked)],
  );
}
