// The page's lines to the daemon, all through `orchd ui`.

/** Neither the daemon nor `orchd ui` answered. What is on the page stays there. */
export class Unreachable extends Error {}

/** `orchd ui` speaks every five seconds, so a longer silence means that it hangs. */
const LONGEST_SILENCE = 15_000;

/**
 * @template {keyof Api.Routes} Path
 * @param {Path} path
 * @param {object} params
 * @returns {Promise<Api.Routes[Path]>}
 */
export async function post(path, params) {
  const request = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(params),
  };
  const response = await fetch(path, request).catch(() => null);
  if (!response || response.status === 503) throw new Unreachable();
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/**
 * @template {keyof Api.Results} Method
 * @param {Method} method
 * @param {object} params
 */
export const call = (method, params) => post(/** @type {`rpc/${Method}`} */ (`rpc/${method}`), params);

/** @typedef {{ link: "live" | "stopped" | "hung" | "closed", notice: string | null, can_act?: boolean }} State */

/** @type {State} */
let state = { link: "closed", notice: null };

/** Whether this address may approve, reject, resume and cancel. It is not known until `orchd ui` has said. */
export const canAct = () => state.can_act;

/**
 * Follows the daemon while the page is visible. A hidden tab lets go of its stream,
 * because a browser gives one address only six connections.
 * @param {(state: State) => void} onState
 * @param {() => void} onChange
 */
export function follow(onState, onChange) {
  /** @type {EventSource | undefined} */
  let stream;
  let watchdog = 0;
  const report = (/** @type {Partial<State>} */ news) => {
    clearTimeout(watchdog);
    state = { ...state, ...news };
    onState(state);
  };
  const connect = () => {
    stream?.close();
    clearTimeout(watchdog);
    if (document.hidden) return;
    stream = new EventSource("events");
    stream.onerror = () => report({ link: "closed" });
    stream.onmessage = ({ data }) => {
      report(JSON.parse(data));
      watchdog = setTimeout(() => report({ link: "hung" }), LONGEST_SILENCE);
      if (state.link === "live") onChange();
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}
