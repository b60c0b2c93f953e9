import { call } from "../daemon.js";
import { html } from "../dom.js";
import { clip, count, folderName, shorten, spaced } from "../format.js";
import { choices, filters, noRows, pager, searchBox } from "../parts/listing.js";
import { table } from "../parts/table.js";
import { badge, card, heading, when, words } from "../parts/text.js";
import { address, scope, searched } from "../route.js";

/** @param {Api.Session} session */
export function sessionTitle({ worker, first_query, session_id }) {
  if (worker)
    return worker.step ? `Step ${worker.step} of ${worker.run_id}` : `The agents of ${worker.run_id}`;
  return clip(first_query || `Session ${session_id}`, 140);
}

/** @param {Api.Session} session */
export const sessionBadge = ({ has_ended }) => badge(has_ended ? "ended" : "open");

/** @param {Api.Failures} failures */
export function failureNote({ count: number, execution_id, agent, status, summary }) {
  return html(
    "small.fault",
    {},
    html("a", { href: address("agent", execution_id) }, agent),
    ` ${spaced(status)}${summary && ": "}`,
    words(summary),
    number > 1 && ` (the last of ${count(number, "failure")})`,
  );
}

/** @param {Api.Session} session */
function row(session) {
  const { session_id, failures, project, git_branch, last_event_at } = session;
  const title = html("a", { href: address("session", session_id) }, words(sessionTitle(session)));
  const cells = [
    [title, failures && failureNote(failures)],
    sessionBadge(session),
    html("span", { title: project }, folderName(project)),
    shorten(git_branch ?? "–", 28),
    when(last_event_at),
  ];
  return { key: session_id, cells };
}

/** @param {Route} route */
export async function sessions(route) {
  const state = route.query.get("state");
  const params = { ...scope(route), query: searched(route), states: state ? [state] : [] };
  const { sessions, total } = await call("session.list", params);
  const advice =
    "Run `orchd init` in a project, then start Claude Code there. " +
    "If you have, `orchd doctor` says why no event arrived. For a sample, run `orchd demo --ui`.";
  const list = table(["First prompt", "State", "Project", "Branch", "Last active"], sessions.map(row));
  return [
    heading("Sessions", "Conversations, and the agents that they spawned."),
    filters(
      searchBox("Search prompts, branches, tasks and reports"),
      choices("State", "state", [
        ["", "All"],
        ["open", "Open"],
        ["ended", "Ended"],
        ["failed", "With failures"],
      ]),
    ),
    sessions.length
      ? card("Last active first", count(total, "session"), list)
      : noRows("sessions", total, advice),
    pager(total),
  ];
}
