// Two rates over time, with the gap between them shaded: that gap is what orchd repaired.

import { figureWidth, html } from "../dom.js";
import { percent } from "../format.js";

/** @typedef {{ at: number, label: string, final: number, unaided: number }} Sample */

const [LEFT, RIGHT, TOP, BOTTOM] = [42, 10, 10, 180];

/**
 * @param {Sample[]} samples in order of `at`
 * @param {number} target
 */
export function chart(samples, target) {
  const width = figureWidth();
  const [first, last] = [samples[0]?.at ?? 0, samples.at(-1)?.at ?? 0];
  const x = (/** @type {number} */ at) =>
    LEFT + (width - LEFT - RIGHT) * (last > first ? (at - first) / (last - first) : 0.5);
  const y = (/** @type {number} */ rate) => BOTTOM - ((BOTTOM - TOP) * rate) / 100;
  const rule = (/** @type {number} */ rate) => ({ x1: LEFT, x2: width - RIGHT, y1: y(rate), y2: y(rate) });
  const points = (/** @type {"final" | "unaided"} */ series) =>
    samples.map((sample) => `${x(sample.at)},${y(sample[series])}`);

  const grid = [0, 50, 100].flatMap((rate) => [
    html("line.grid", rule(rate)),
    html("text", { x: LEFT - 8, y: y(rate) + 4, "text-anchor": "end" }, `${rate}%`),
  ]);
  const lines = /** @type {const} */ (["unaided", "final"]).map((series) => {
    const dots = samples.map((sample) => {
      const title = html("title", {}, `${sample.label}: ${percent(sample[series])} ${series}`);
      return html("circle", { cx: x(sample.at), cy: y(sample[series]), r: 3.5 }, title);
    });
    return html(`g.series.${series}`, {}, html("polyline", { points: points(series).join(" ") }), dots);
  });
  let free = -Infinity;
  const labels = samples.map(({ at, label }) => {
    const middle = Math.min(Math.max(x(at), 3.5 * label.length), width - 3.5 * label.length);
    if (middle < free) return null;
    free = middle + 40 + 7 * label.length;
    return html("text", { x: middle, y: BOTTOM + 20, "text-anchor": "middle" }, label);
  });
  const spoken = samples.map((s) => `${s.label}: ${percent(s.unaided)} unaided, ${percent(s.final)} final`);
  return html(
    "svg.chart",
    { width, height: BOTTOM + 26, role: "img", "aria-label": spoken.join("; ") },
    grid,
    html("polygon.repaired", { points: [...points("final"), ...points("unaided").reverse()].join(" ") }),
    html("line.target", rule(target)),
    lines,
    labels,
  );
}
