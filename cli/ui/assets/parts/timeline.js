// A session's agents as a tree, each with a bar for the time that it worked.

import { html } from "../dom.js";
import { amount, clock, day, duration, isToday, moment, spaced } from "../format.js";
import { address } from "../route.js";
import { tone } from "./text.js";

/** @typedef {{ start: number, end: number }} Span */

/**
 * The times at which an agent worked: more than one if it was resumed.
 * @param {Api.Execution} execution
 * @returns {Span[]}
 */
function spansOf(execution) {
  const isOpen = ["requested", "running", "waiting"].includes(execution.status);
  return (execution.periods.length ? execution.periods : [execution]).map(({ started_at, ended_at }) => {
    const start = Date.parse(started_at);
    const end = ended_at ? Date.parse(ended_at) : isOpen ? Date.now() : start;
    return { start, end: Math.max(start + 1, end) };
  });
}

/** @param {Api.Execution} execution */
export function timeTaken(execution) {
  const worked = spansOf(execution).reduce((sum, { start, end }) => sum + end - start, 0);
  return duration(execution.duration_ms ?? worked);
}

/** @param {Api.Execution} execution */
export const agentName = ({ name, agent }) => (name ? `${name} (${agent})` : agent);

/**
 * Maps times to percentages and back. Stretches with no agent at work are shortened,
 * or a lunch break would squeeze every bar into a sliver.
 * @param {Span[]} spans
 */
function timeScale(spans) {
  /** @type {Span[]} */
  const busy = [];
  for (const span of spans.toSorted((a, b) => a.start - b.start)) {
    const last = busy.at(-1);
    if (last && span.start <= last.end) last.end = Math.max(last.end, span.end);
    else busy.push({ ...span });
  }
  const gap = busy.reduce((sum, { start, end }) => sum + end - start, 0) / Math.max(60, 4 * busy.length);
  let length = -gap;
  const placed = busy.map((span) => {
    const offset = length + gap;
    length = offset + span.end - span.start;
    return { ...span, offset };
  });
  return {
    position(/** @type {number} */ time) {
      const span = placed.findLast(({ start }) => start <= time);
      return span ? (100 * (span.offset + time - span.start)) / length : 0;
    },
    time(/** @type {number} */ position) {
      const along = (position * length) / 100;
      const span = placed.findLast(({ offset }) => offset <= along);
      return span ? Math.min(span.end, span.start + along - span.offset) : 0;
    },
  };
}

/**
 * @param {Api.Execution[]} all
 * @returns {{ execution: Api.Execution, depth: number }[]} each agent, followed by those that it spawned
 */
function nested(all) {
  const ids = new Set(all.map(({ id }) => id));
  /** @type {(parent: string | null, depth: number) => ReturnType<typeof nested>} */
  const under = (parent, depth) =>
    all
      .filter((execution) => (ids.has(execution.parent ?? "") ? execution.parent : null) === parent)
      .flatMap((execution) => [{ execution, depth }, ...under(execution.id, depth + 1)]);
  return under(null, 0);
}

/** @param {Api.Execution[]} executions */
export function timeline(executions) {
  const spans = new Map(executions.map((execution) => [execution, spansOf(execution)]));
  const scale = timeScale([...spans.values()].flat());
  const bar = (/** @type {Span} */ { start, end }) => {
    const x = Math.min(99.4, scale.position(start));
    const width = Math.max(0.6, scale.position(end) - x);
    return html("rect", { x: `${x}%`, width: `${width}%`, height: "100%", rx: 4 });
  };
  const rows = nested(executions).map(({ execution, depth }) => {
    const { id, status, task, started_at, periods } = execution;
    const notes = [status !== "completed" && spaced(status), periods.length > 1 && "resumed"].filter(Boolean);
    return html(
      `a.lane.${tone(status)}`,
      { key: id, href: address("agent", id), title: `${moment(started_at)} ${task}` },
      html(
        "span.who",
        { "data-depth": Math.min(depth, 3) },
        html(
          "span.name",
          {},
          html("b", {}, agentName(execution)),
          notes.length > 0 && html("em", {}, notes.join(", ")),
        ),
        html("small", { dir: "auto" }, task),
      ),
      html("svg", { "aria-hidden": "true" }, spans.get(execution)?.map(bar)),
      html("span.number", {}, timeTaken(execution)),
      html("span.number", {}, amount(execution.tokens)),
    );
  });
  const times = [0, 50, 100].map((position) => scale.time(position));
  const needsDays = !times.every(isToday);
  const ticks = times.map((time) =>
    html("span", {}, needsDays && html("b", {}, `${day(time)} `), clock(time)),
  );
  const axis = html(
    "div.lane.axis",
    {},
    html("span.who", {}, "Agent"),
    html("span.ticks", {}, ticks),
    html("span.number", {}, "Time"),
    html("span.number", {}, "Tokens"),
  );
  return html("div.timeline", {}, axis, rows);
}
