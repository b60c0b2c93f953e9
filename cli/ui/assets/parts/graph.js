// Draws a directed graph: left to right where that fits, else top to bottom.

import { figureWidth, html } from "../dom.js";
import { clip, shorten } from "../format.js";
import { arrange } from "./layers.js";

/** @import { Slot } from "./layers.js" */
/** @typedef {{ id: string, note: string, tone: string, href?: string | null }} GraphNode */
/** @typedef {{ from: string, to: string, tone: string, title: string }} GraphEdge */

const NODE_HEIGHT = 50;
const LAYER_GAP = 48;
const SLOT_GAP = 14;
const MARGIN = 4;
const ARROW = 7;
/** The width of a character in a label, with some to spare. */
const CHARACTER = 7.5;
const SMALL_CHARACTER = 5.9;
const LONGEST_LABEL = 30;

/**
 * Gives each slot a place along the flow and across it.
 * @param {Slot[][]} layers
 * @param {number} length a node's size along the flow
 * @param {number} breadth its size across
 */
function place(layers, length, breadth) {
  const size = (/** @type {Slot} */ slot) => (slot.id === null ? 0 : breadth);
  const extent = (/** @type {Slot[]} */ layer) =>
    layer.reduce((sum, slot) => sum + size(slot) + SLOT_GAP, -SLOT_GAP);
  const across = Math.max(...layers.map(extent));
  /** @type {Map<Slot, [along: number, across: number]>} */
  const centres = new Map();
  layers.forEach((layer, index) => {
    let offset = (across - extent(layer)) / 2;
    for (const slot of layer) {
      centres.set(slot, [index * (length + LAYER_GAP) + length / 2, offset + size(slot) / 2]);
      offset += size(slot) + SLOT_GAP;
    }
  });
  return { centres, along: layers.length * (length + LAYER_GAP) - LAYER_GAP, across };
}

/**
 * @param {GraphNode} node
 * @param {number[]} centre
 * @param {number} width
 */
function drawNode({ id, note, tone, href }, [x = 0, y = 0], width) {
  const room = Math.min(LONGEST_LABEL, Math.floor((width - 8) / SMALL_CHARACTER));
  return html(
    `${href ? "a" : "g"}.node.${tone}`,
    { key: id, href, transform: `translate(${x} ${y})` },
    html("title", {}, `${id}: ${note}`),
    html("rect", { x: -width / 2, y: -NODE_HEIGHT / 2, width, height: NODE_HEIGHT, rx: 8 }),
    html("text.name", { y: -3 }, shorten(id, room)),
    html("text.note", { y: 14 }, clip(note, room - 2)),
  );
}

/**
 * @param {string} label
 * @param {GraphNode[]} nodes
 * @param {GraphEdge[]} edges
 */
export function graph(label, nodes, edges) {
  const ids = nodes.map(({ id }) => id);
  const { layers, routes } = arrange(ids, edges);
  const room = figureWidth() - 2 * MARGIN;
  const wanted = 24 + CHARACTER * Math.min(LONGEST_LABEL, Math.max(18, ...ids.map((id) => id.length)));
  const isRow = layers.length * (wanted + LAYER_GAP) - LAYER_GAP <= room;
  const share = (/** @type {Slot[]} */ layer) =>
    (room - SLOT_GAP * (layer.length - 1)) / layer.filter(({ id }) => id !== null).length;
  const width = isRow ? wanted : Math.max(130, Math.min(wanted, ...layers.map(share)));
  const [length, breadth] = isRow ? [width, NODE_HEIGHT] : [NODE_HEIGHT, width];
  const { centres, along, across } = place(layers, length, breadth);
  const point = (/** @type {number} */ a, /** @type {number} */ b) => (isRow ? [a, b] : [b, a]);
  const centre = (/** @type {Slot | undefined} */ slot) => (slot && centres.get(slot)) ?? [0, 0];

  /** Spreads the edges that meet one side of a node, in the order of where they lead. */
  const port = (/** @type {Slot[]} */ route, /** @type {0 | -1} */ end) => {
    const heading = (/** @type {Slot[]} */ slots) => centre(slots.at(end === 0 ? 1 : -2))[1];
    const meeting = routes.map(({ slots }) => slots).filter((slots) => slots.at(end) === route.at(end));
    meeting.sort((a, b) => heading(a) - heading(b));
    return (meeting.indexOf(route) - (meeting.length - 1) / 2) * (breadth / (meeting.length + 2));
  };

  const lines = routes.map(({ edge, slots, isReversed }) => {
    const sign = isReversed ? -1 : 1;
    const stops = slots.map((slot, index) => {
      const [middle, side] = centre(slot);
      return { middle, level: side + (slot.id === null ? 0 : port(slots, index === 0 ? 0 : -1)) };
    });
    if (isReversed) stops.reverse();
    let [a, b] = [0, 0];
    const path = stops.map(({ middle, level }, index) => {
      const isLast = index === stops.length - 1;
      const entry = middle - sign * (length / 2 + (isLast ? ARROW : 0));
      const bend = (a + entry) / 2;
      const curve = `C${point(bend, b)} ${point(bend, level)} ${point(entry, level)}`;
      [a, b] = [isLast ? entry : middle + (sign * length) / 2, level];
      return index === 0 ? `M${point(a, b)}` : `${curve}L${point(a, b)}`;
    });
    const head = [point(a, b - 4), point(a + sign * ARROW, b), point(a, b + 4)].join(" ");
    const shapes = [html("path", { d: path.join("") }), html("polygon", { points: head })];
    return html(`g.edge.${edge.tone}`, {}, html("title", {}, edge.title), shapes);
  });
  const boxes = layers.flat().map((slot) => {
    const node = nodes.find(({ id }) => id === slot.id);
    return node && drawNode(node, point(...centre(slot)), width);
  });
  const [totalWidth, totalHeight] = point(along + 2 * MARGIN, across + 2 * MARGIN);
  const viewBox = `${-MARGIN} ${-MARGIN} ${totalWidth} ${totalHeight}`;
  const frame = { width: totalWidth, height: totalHeight, viewBox, role: "group", "aria-label": label };
  return html(
    width < wanted ? "div.graph.tight" : "div.graph",
    { tabindex: 0 },
    html("svg", frame, lines, boxes),
  );
}
