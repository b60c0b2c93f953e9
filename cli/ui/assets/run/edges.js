// The arrows of a run's graph, as paths between boxes that the browser has already placed.

/** @typedef {{ left: number, right: number, top: number, bottom: number }} Box */
/** @typedef {{ line: string, head: string }} Arrow */

const HEAD = 6;
const CORNER = 7;
/** The room beside the steps for each arrow that goes back. */
export const LANE = 14;

const middleX = (/** @type {Box} */ box) => (box.left + box.right) / 2;

/**
 * An arrow down from the first box to the last, through those between.
 * @param {Box[]} boxes
 * @returns {Arrow}
 */
export function downward(boxes) {
  let [x, y] = [0, 0];
  const parts = boxes.map((box, index) => {
    const isLast = index === boxes.length - 1;
    const entry = box.top - (isLast ? HEAD : 0);
    const bend = (y + entry) / 2;
    const curve = `C${x},${bend} ${middleX(box)},${bend} ${middleX(box)},${entry}`;
    [x, y] = [middleX(box), isLast ? entry : box.bottom];
    return index === 0 ? `M${x},${y}` : `${curve}V${y}`;
  });
  return { line: parts.join(""), head: `${x - 4},${y} ${x},${y + HEAD} ${x + 4},${y}` };
}

/**
 * An arrow back up the side, from a step that can fail to the step that is then done again. Where
 * another step stands between one of them and the side, the arrow passes under or over that step.
 * @param {{ box: Box, row: Box, isOutermost: boolean }} from
 * @param {{ box: Box, row: Box, isOutermost: boolean }} to
 * @param {number} side
 * @returns {Arrow}
 */
export function backward(from, to, side) {
  const [exitX, entryX] = [from.box.right - 2 * CORNER, to.box.right - 2 * CORNER];
  const exitY = from.isOutermost ? from.box.top + 32 : from.row.bottom + 8;
  const entryY = to.isOutermost ? to.box.top + 16 : to.row.top - 14;
  const start = from.isOutermost ? `M${from.box.right},${exitY}` : `M${exitX},${from.box.bottom}V${exitY}`;
  const lane =
    `H${side - CORNER}Q${side},${exitY} ${side},${exitY - CORNER}` +
    `V${entryY + CORNER}Q${side},${entryY} ${side - CORNER},${entryY}`;
  if (to.isOutermost) {
    const x = to.box.right + HEAD;
    return {
      line: `${start}${lane}H${x}`,
      head: `${x},${entryY - 4} ${x - HEAD},${entryY} ${x},${entryY + 4}`,
    };
  }
  const y = to.box.top - HEAD;
  return {
    line: `${start}${lane}H${entryX}V${y}`,
    head: `${entryX - 4},${y} ${entryX},${y + HEAD} ${entryX + 4},${y}`,
  };
}
