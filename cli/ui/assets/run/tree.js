// A run's steps as the tree that they are: a list holds its items, and a nested pipeline its steps.

/**
 * @typedef {object} Node
 * @property {Api.Step} step
 * @property {string} name its id within its parent, such as `test` or `port[3]`
 * @property {Node | null} parent
 * @property {Node[]} children
 * @property {Api.StepDefinition | undefined} definition as its pipeline has it
 * @property {boolean} isItem
 * @property {boolean} isList
 */

/** @typedef {{ run: Api.Run, roots: Node[], nodes: Map<string, Node> }} Tree */

/**
 * @param {Api.Run} run
 * @returns {Tree}
 */
export function treeOf(run) {
  /** @type {Tree} */
  const tree = { run, roots: [], nodes: new Map() };
  for (const step of run.steps) {
    const parent = tree.nodes.get(step.parent ?? "") ?? null;
    const name = step.id.slice(step.id.lastIndexOf("/") + 1);
    const isItem = parent?.isList ?? false;
    const pipeline = parent ? run.nested?.[parent.definition?.pipeline ?? ""] : run.definition;
    const definition = isItem ? parent?.definition : pipeline?.steps.find(({ id }) => id === name);
    const isList = !isItem && (definition?.for_each ?? null) !== null;
    /** @type {Node} */
    const node = { step, name, parent, children: [], definition, isItem, isList };
    (parent?.children ?? tree.roots).push(node);
    tree.nodes.set(step.id, node);
  }
  return tree;
}

/**
 * @param {Node | null | undefined} node
 * @returns {Node[]} the node and all that hold it
 */
export const lineage = (node) => (node ? [node, ...lineage(node.parent)] : []);

/**
 * @param {Node} node
 * @returns {Node[]} the steps within it that do the work, which may be just itself
 */
export const leaves = (node) => (node.children.length ? node.children.flatMap(leaves) : [node]);

/** @param {Node} node */
export const isStuck = ({ step }) => step.status === "failed" || step.status === "blocked";

/**
 * The innermost steps that have failed or are blocked, but for failures that the pipeline allows.
 * @param {Tree} tree
 */
export function troubles({ nodes }) {
  const isAllowed = (/** @type {Node} */ node) =>
    node.step.status === "failed" && lineage(node).some(({ step }) => step.allow_failure);
  return [...nodes.values()].filter(
    (node) => isStuck(node) && !node.children.some(isStuck) && !isAllowed(node),
  );
}

/**
 * The steps that wait for an answer.
 * @param {Tree} tree
 */
export function questions({ run, nodes }) {
  return run.status === "cancelled" ? [] : [...nodes.values()].filter(({ step }) => step.question_id);
}

/**
 * Where the step's failure sends the work back to. An item's rule is its list's.
 * @param {Node} node
 */
export const redoRule = ({ isItem, definition }) => (isItem ? null : (definition?.on_failure ?? null));

/**
 * Whether the step has failed in more rounds than it may send the work back.
 * @param {Node} node
 */
export function isOutOfRounds(node) {
  const failures = node.step.attempts.filter(({ status }) => status === "failed");
  const rounds = new Set(failures.map(({ round }) => round));
  return node.step.status === "failed" && rounds.size > (redoRule(node)?.max ?? Infinity);
}

/**
 * The step's round, if it also ran in an earlier one. A step after a loop counts rounds that never reached it.
 * @param {Node} node
 */
export function repeatedRound({ step }) {
  return step.attempts.some(({ round }) => round < step.round) ? step.round : null;
}

/**
 * An item's value on one line.
 * @param {Node} node
 */
export function itemText({ isItem, step }) {
  if (!isItem) return "";
  return typeof step.item === "string" ? step.item : JSON.stringify(step.item ?? null);
}
