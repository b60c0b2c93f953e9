// What a person can do to a run: approve, reject, resume and cancel.

import { canAct, post, Unreachable } from "../daemon.js";
import { byId, html, requestDraw } from "../dom.js";
import { announce } from "../frame.js";
import { commands } from "../parts/copy.js";
import { panel } from "../parts/panel.js";
import { prose } from "../parts/text.js";
import { setOpen } from "../place.js";
import { lineage, redoRule } from "./tree.js";

const APPROVALS_AT_FIRST = 3;

let isActing = false;

/**
 * @param {"approve" | "reject" | "resume" | "cancel"} verb
 * @param {object} params
 */
async function act(verb, params) {
  if (isActing) return;
  isActing = true;
  announce("Working…", "busy");
  try {
    announce((await post(`act/${verb}`, params)).message);
    // The button is about to go, and the keyboard should not start again from the page's header.
    byId("view").focus({ preventScroll: true });
  } catch (error) {
    const lost = "orchd did not answer. Check the run's state before you try again.";
    announce(error instanceof Error && !(error instanceof Unreachable) ? error.message : lost, "bad");
  }
  isActing = false;
  requestDraw();
}

/**
 * The second click of a double click is ignored, since another button may have moved under it.
 * @param {string} style
 * @param {string} label
 * @param {() => void} action
 */
function button(style, label, action) {
  const onClick = (/** @type {MouseEvent} */ event) => event.detail < 2 && action();
  return html(`button.${style}`, { onClick }, label);
}

/**
 * The controls for one question. A new question gets new ones, so neither the focus nor a typed
 * message passes to a question that the reader has not seen.
 * @param {string} run_id
 * @param {import("./tree.js").Node} node
 */
export function answerControls(run_id, node) {
  const { id, question_id } = node.step;
  if (!canAct()) {
    const advice = "This address only reads. `orchd ui --allow-actions` prints one that can answer.";
    return canAct() === false && html("p.muted", {}, prose(advice));
  }
  const question = { run_id, step: id, question_id };
  const onSubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const message = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget)).get("message");
    act("reject", { ...question, message });
  };
  const form = html(
    "form",
    { onSubmit },
    html(
      "label",
      {},
      "What should change?",
      html("textarea", { name: "message", dir: "auto", rows: 3, required: true }),
    ),
    !lineage(node).some(redoRule) &&
      html(
        "p.muted",
        {},
        prose("No `on_failure` sends the work back from here, so a rejection fails the step."),
      ),
    html("button.danger", {}, "Reject with this message"),
  );
  return html(
    "div.answer",
    { key: question_id },
    button("primary", "Approve", () => act("approve", question)),
    panel({ name: `reject ${id} ${question_id}`, style: "action" }, "Reject…", form),
  );
}

/**
 * A shell command's flags. Quoted text, such as a tool's rule, may have flags of its own.
 * @param {string} command
 */
function flagsOf(command) {
  const unquoted = command.replace(/'[^']*'|"(?:[^"\\]|\\.)*"/gs, "_");
  return unquoted.split(" ").filter((word) => word.startsWith("--"));
}

/**
 * A button says what its command does beyond trying again.
 * @param {string[]} flags
 */
function resumeLabel(flags) {
  if (flags.includes("--mark-complete")) return "Mark complete and resume";
  if (flags.includes("--allow-tool")) return "Allow and resume";
  return flags.some((flag) => flag.startsWith("--budget-")) ? "Raise the budget and resume" : "Resume";
}

/**
 * The commands that go on from here. One that resumes the run, and has no blank to fill in, can be run
 * from the page, so the button grants just the tools or budget that stand beside it.
 * @param {{ run_id: string, next?: string[] }} run
 * @param {Api.Run["driver"]} driver
 */
export function nextCommands({ run_id, next = [] }, driver) {
  const isResume = (/** @type {string} */ command) => command.startsWith("orchd resume ");
  const resumeButton = (/** @type {string} */ command) => {
    if (!isResume(command)) return null;
    const flags = flagsOf(command);
    if (flags.includes("--set")) return html("small", {}, "Fill in the values after --set.");
    return canAct() && button("primary", resumeLabel(flags), () => act("resume", { run_id, command }));
  };
  const further = next.filter((command) => command.startsWith("orchd approve ")).slice(APPROVALS_AT_FIRST);
  const first = next.filter((command) => !further.includes(command));
  return (
    next.length > 0 && [
      driver?.session &&
        next.some(isResume) &&
        html("p.muted", {}, "Resuming takes this run out of its conversation, and goes on headless."),
      commands(first, resumeButton),
      further.length > 0 && panel({ name: `commands of ${run_id}` }, "More commands", commands(further)),
    ]
  );
}

/** @param {Api.Run} run */
export function cancelControl({ run_id, status }) {
  if (!canAct() || status === "completed" || status === "cancelled") return null;
  const cancel = () => {
    setOpen("cancel", false);
    act("cancel", { run_id });
  };
  return panel(
    { name: "cancel", style: "action.cancel" },
    "Cancel the run…",
    html("p", {}, "A cancelled run cannot be resumed. The work done so far is kept."),
    button("danger", "Cancel it for good", cancel),
  );
}
