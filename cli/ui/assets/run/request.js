// A run in the inbox: what it needs of a person, and how to go on.

import { call } from "../daemon.js";
import { html } from "../dom.js";
import { cost, count, folderName, spaced } from "../format.js";
import { block } from "../parts/copy.js";
import { paragraph, prose, tone, when } from "../parts/text.js";
import { address } from "../route.js";
import { nextCommands } from "./actions.js";
import { roundsNote } from "./attention.js";
import { pullRequestLink, runLink } from "./summary.js";
import { questions, treeOf, troubles } from "./tree.js";

/** @import { Tree } from "./tree.js" */

/** @type {Record<string, string>} */
const needs = {
  approval: "needs approval",
  permission: "needs permission",
  budget: "needs more budget",
  sign_in: "needs a sign-in",
  failure: "failed",
  limit: "at a usage limit",
  review: "changes requested",
  driver: "needs resuming",
};

/**
 * The runs that were last shown, by their summaries. A whole run can be large, so it is read again only
 * when its summary has changed.
 * @type {Map<string, Tree>}
 */
let known = new Map();

/**
 * The error that stopped the run, in its own lines. The run's reason has only its gist.
 * @param {Tree} tree
 */
function stop(tree) {
  const { run_id, status, need, reason } = tree.run;
  const stuck = troubles(tree);
  const named = stuck.find(({ step }) => step.status === status && reason?.includes(`\`${step.id}\``));
  const error = named?.step.attempts.at(-1)?.error;
  if (!named || !error) return reason && need !== "approval" && html("p.words", {}, prose(reason));
  const others = html("a", { href: address("run", run_id) }, count(stuck.length - 1, "more error"));
  const predicate = status === "failed" ? "failed" : `is ${spaced(status)}`;
  return [
    html(
      "p.words",
      {},
      "Step ",
      html("code", {}, named.step.id),
      ` ${predicate}. `,
      stuck.length > 1 && others,
    ),
    roundsNote(named),
    block("Error", error, { style: "error" }),
  ];
}

/**
 * The first question. It is answered on the run's page, beside the work that it is about.
 * @param {Tree} tree
 */
function firstQuestion(tree) {
  const asking = questions(tree);
  const label = asking.length > 1 ? `Review and answer ${asking.length} questions` : "Review and answer";
  return (
    asking[0] && [
      html("blockquote", {}, paragraph(asking[0].step.question ?? "")),
      html("a.button.primary", { href: address("run", tree.run.run_id) }, label),
    ]
  );
}

/**
 * @param {Api.RunSummary} summary
 * @param {Tree | undefined} tree
 */
function request(summary, tree) {
  const { run_id, need, reason, project, updated_at } = summary;
  const facts = [folderName(project), when(updated_at), `cost ${cost(summary)}`, pullRequestLink(summary)];
  return html(
    `li.request.${tone(need === "failure" ? "failed" : "waiting")}`,
    { key: run_id },
    html(
      "div.request-head",
      {},
      html("h3", {}, runLink(summary)),
      html("span.badge", {}, needs[need ?? ""] ?? summary.state),
    ),
    html(
      "p.facts",
      {},
      facts.map((fact) => fact && html("span", {}, fact)),
    ),
    tree
      ? [stop(tree), firstQuestion(tree), nextCommands(tree.run, tree.run.driver)]
      : reason && html("p.words", {}, prose(reason)),
  );
}

/** @param {Api.RunSummary[]} summaries */
export async function requests(summaries) {
  /** @type {typeof known} */
  const shown = new Map();
  const draw = async (/** @type {Api.RunSummary} */ summary) => {
    const version = JSON.stringify(summary);
    // A run that cannot be read, as one that was just forgotten, must not hide the others.
    const tree =
      known.get(version) ?? (await call("run.get", { run_id: summary.run_id }).then(treeOf, () => undefined));
    if (tree) shown.set(version, tree);
    return request(summary, tree);
  };
  const items = await Promise.all(summaries.map(draw));
  known = shown;
  return html("ul", {}, items);
}
