// An attempt's log. Its lines send no event, so it is polled while it grows.

import { post } from "../daemon.js";
import { html } from "../dom.js";
import { copyButton } from "../parts/copy.js";
import { orReason } from "../parts/text.js";
import { Component, h } from "../vendor/preact.js";

/** @typedef {{ run_id: string, step?: string, attempt?: number }} Source */

/** The most bytes in one answer. */
const PIECE = 256 * 1024;
const MOST_LIVE_BYTES = 16 * PIECE;
const MOST_LOGS = 50;

/** The part of a log that has been read. */
class Log {
  /** @type {Api.LogPiece[]} */
  pieces = [];
  /** One read at a time, or two would add the same lines. */
  queue = Promise.resolve();

  /** @param {Source} source */
  constructor(source) {
    this.source = source;
  }

  get start() {
    return this.pieces[0]?.start ?? 0;
  }

  /** @param {() => Promise<void>} read */
  inTurn(read) {
    return (this.queue = this.queue.then(read, read));
  }

  /** @param {boolean} isLive */
  readOn(isLive) {
    return this.inTurn(async () => {
      for (;;) {
        const offset = this.pieces.at(-1)?.end;
        const piece = await post("run/log", { ...this.source, offset });
        if (piece.text) this.pieces.push(piece);
        while (isLive && piece.end - this.start > MOST_LIVE_BYTES && this.pieces.length > 1)
          this.pieces.shift();
        // Far behind, it starts again from the end.
        if (piece.size - piece.end > MOST_LIVE_BYTES) this.pieces = [];
        else if (!piece.text || piece.end >= piece.size) break;
      }
    });
  }

  readEarlier() {
    return this.inTurn(async () => {
      const range = { offset: Math.max(0, this.start - PIECE), until: this.start };
      if (this.start > 0) this.pieces.unshift(await post("run/log", { ...this.source, ...range }));
    });
  }
}

/** @type {Map<string, Log>} */
const logs = new Map();

/** @typedef {{ log: Log, title: string, isLive: boolean }} Props */

/** @extends {Component<Props>} */
class LogView extends Component {
  /** @type {{ current: HTMLElement | null }} */
  lines = { current: null };
  timer = 0;

  componentDidMount() {
    const { isLive, log } = this.props;
    this.componentDidUpdate(null, null, isLive || log.start > 0);
    this.timer = setInterval(() => {
      if (this.props.isLive && !document.hidden) this.showAfter(this.props.log.readOn(true));
    }, 1000);
  }

  componentWillUnmount() {
    clearInterval(this.timer);
  }

  /** @param {Promise<void>} read if it fails, the page's own notice says why */
  showAfter(read) {
    read.then(
      () => this.forceUpdate(),
      () => {},
    );
  }

  /** A live log is followed only while the reader is at its end. */
  getSnapshotBeforeUpdate() {
    const lines = this.lines.current;
    return lines && lines.scrollHeight - lines.scrollTop - lines.clientHeight < 4;
  }

  /**
   * @param {unknown} _props
   * @param {unknown} _state
   * @param {boolean} wasAtEnd
   */
  componentDidUpdate(_props, _state, wasAtEnd) {
    if (wasAtEnd) this.lines.current?.scrollTo(0, this.lines.current.scrollHeight);
  }

  render() {
    const { log, title, isLive } = this.props;
    const text = log.pieces.map((piece) => piece.text).join("");
    const earlier = html(
      "button.copy",
      { onClick: () => this.showAfter(log.readEarlier()) },
      "Show earlier lines",
    );
    const pieces = log.pieces.map(({ start, text }) => html("span", { key: start }, text));
    return html(
      "div.block.log",
      {},
      html(
        "div.block-head",
        {},
        html("span", {}, title, isLive && ", live", log.start > 0 && ", without its start"),
        log.start > 0 && earlier,
        copyButton(text, title),
      ),
      html("pre", { ref: this.lines, tabindex: 0 }, pieces, !text && "Nothing yet."),
    );
  }
}

/**
 * Reads what is new in a log. An ended attempt that has none gives nothing.
 * @param {string} title
 * @param {Source} source
 * @param {boolean} isLive
 */
export function logBlock(title, source, isLive) {
  const key = JSON.stringify(source);
  const log = logs.get(key) ?? new Log(source);
  logs.delete(key);
  logs.set(key, log);
  for (const oldest of [...logs.keys()].slice(0, -MOST_LOGS)) logs.delete(oldest);
  return orReason(async () => {
    await log.readOn(isLive);
    return (log.pieces.length > 0 || isLive) && h(LogView, { key, log, title, isLive });
  });
}
