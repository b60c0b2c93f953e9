// Boxes in rows from top to bottom, joined by arrows. The browser lays the boxes out, so their text
// wraps and they can hold further flows. The arrows are drawn once it has.

import { html } from "../dom.js";
import { arrange } from "../parts/layers.js";
import { Component, h } from "../vendor/preact.js";
import { backward, downward, LANE } from "./edges.js";

/** @import { Child } from "../dom.js" */
/** @import { Arrow, Box } from "./edges.js" */
/** @typedef {{ from: string, to: string, style: string, title: string }} Link */
/**
 * @typedef {object} Plan
 * @property {string[]} ids
 * @property {Link[]} needs
 * @property {Link[]} returns the arrows that go back
 * @property {(ids: string[]) => boolean} fitAbreast
 * @property {(id: string) => Child} drawBox
 * @property {(ids: string[]) => Child} drawStage one box for a row that does not fit abreast
 */

/**
 * Makes one box of each row that does not fit, and joins the links that then coincide.
 * @param {Plan} plan
 */
function layOut({ ids, needs, returns, fitAbreast }) {
  /** @type {Map<string, string[]>} */
  const stages = new Map();
  /** @type {Map<string, string>} */
  const stageOf = new Map();
  arrange(ids, needs).layers.forEach((layer, index) => {
    const members = layer.flatMap(({ id }) => id ?? []);
    if (members.length === 1 || fitAbreast(members)) return;
    stages.set(`stage ${index}`, members);
    for (const id of members) stageOf.set(id, `stage ${index}`);
  });
  const boxOf = (/** @type {string} */ id) => stageOf.get(id) ?? id;
  const joined = (/** @type {Link[]} */ links) => {
    /** @type {Map<string, Link>} */
    const byEnds = new Map();
    for (const link of links) {
      const [from, to] = [boxOf(link.from), boxOf(link.to)];
      const ends = JSON.stringify([from, to]);
      const earlier = byEnds.get(ends);
      byEnds.set(ends, {
        ...link,
        from,
        to,
        title: earlier ? `${earlier.title}\n${link.title}` : link.title,
      });
    }
    return [...byEnds.values()];
  };
  return { stages, returns: joined(returns), ...arrange([...new Set(ids.map(boxOf))], joined(needs)) };
}

/** @typedef {{ arrows?: (Arrow & Link)[] }} State */

/** @extends {Component<Plan, State>} */
class Flow extends Component {
  layout = layOut(this.props);
  /** @type {{ current: HTMLElement | null }} */
  frame = { current: null };
  observer = new ResizeObserver(() => this.measure());

  componentDidMount() {
    if (this.frame.current) this.observer.observe(this.frame.current);
    this.measure();
  }

  componentDidUpdate() {
    this.measure();
  }

  componentWillUnmount() {
    this.observer.disconnect();
  }

  measure() {
    const frame = this.frame.current;
    if (!frame) return;
    const { layers, routes, returns } = this.layout;
    const origin = frame.getBoundingClientRect();
    const rows = [...frame.querySelectorAll(":scope > .row")];
    /** @type {(element: Element | undefined) => Box} */
    const boxOf = (element) => {
      const { left, right, top, bottom } = element?.getBoundingClientRect() ?? origin;
      const [x, y] = [
        (/** @type {number} */ at) => Math.round(at - origin.left),
        (/** @type {number} */ at) => Math.round(at - origin.top),
      ];
      return { left: x(left), right: x(right), top: y(top), bottom: y(bottom) };
    };
    const places = layers.flatMap((layer, row) =>
      layer.map((slot, column) => ({
        slot,
        box: boxOf(rows[row]?.children[column]),
        row: boxOf(rows[row]),
        isOutermost: layer.slice(column + 1).every(({ id }) => id === null),
      })),
    );
    const boxes = new Map(places.map(({ slot, box }) => [slot, box]));
    const down = routes.map(({ edge, slots }) => ({
      ...edge,
      ...downward(slots.flatMap((slot) => boxes.get(slot) ?? [])),
    }));
    const side = Math.max(...places.map(({ box }) => box.right));
    const back = returns.flatMap((link, index) => {
      const [from, to] = [link.from, link.to].map((id) => places.find(({ slot }) => slot.id === id));
      return from && to ? { ...link, ...backward(from, to, side + LANE * (index + 1) + 4) } : [];
    });
    const arrows = [...down, ...back.toReversed()];
    if (JSON.stringify(arrows) !== JSON.stringify(this.state.arrows)) this.setState({ arrows });
  }

  render() {
    this.layout = layOut(this.props);
    const { layers, stages, returns } = this.layout;
    const rows = layers.map((layer) => {
      const boxes = layer.map(({ id }) => {
        if (id === null) return html("span.passing");
        const members = stages.get(id);
        return members ? this.props.drawStage(members) : this.props.drawBox(id);
      });
      return html("div.row", {}, boxes);
    });
    const arrows = this.state.arrows?.map(({ style, title, line, head }) =>
      html(
        `g.edge.${style}`,
        {},
        html("title", {}, title),
        html("path", { d: line }),
        html("polygon", { points: head }),
      ),
    );
    const style = { paddingRight: `${returns.length && LANE * returns.length + 6}px` };
    return html("div.flow", { ref: this.frame, style }, html("svg", { "aria-hidden": "true" }, arrows), rows);
  }
}

/** @param {Plan} plan */
export const flow = (plan) => h(Flow, plan);
