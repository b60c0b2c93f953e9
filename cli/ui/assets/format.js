const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const UNKNOWN = "unknown";

/** @param {number | null | undefined} value */
export const amount = (value) =>
  typeof value === "number" ? compact.format(value).replace("K", "k") : UNKNOWN;

/**
 * A sum of which some parts may not be known.
 * @param {number} known
 * @param {boolean | undefined} isPartial
 * @param {(value: number) => string} format
 */
export function sum(known, isPartial, format = amount) {
  if (!isPartial) return format(known);
  return known > 0 ? `at least ${format(known)}` : UNKNOWN;
}

/** @param {number} usd */
const dollars = (usd) => (usd > 0 && usd < 0.005 ? `$${Number(usd.toPrecision(1))}` : `$${usd.toFixed(2)}`);

/**
 * Tokens that no host has counted, as of an agent that still works or was cut short, have no price either.
 * @param {{ cost_usd: number, cost_unknown?: boolean, tokens_unknown?: boolean }} spent
 */
export const cost = ({ cost_usd, cost_unknown, tokens_unknown }) =>
  sum(cost_usd, cost_unknown || tokens_unknown, dollars);

/** @param {number} rate from 0 to 100. It is rounded down, as in the terminal, so that 100% means all. */
export const percent = (rate) => `${Math.floor(rate * 10 + 1e-9) / 10}%`;

/** @param {string} word as it is on the wire */
export const spaced = (word) => word.replaceAll("_", " ");

/** @param {string} path */
export const folderName = (path) => path.split("/").findLast(Boolean) ?? path;

/** @param {string | number} time */
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });

/** @param {string | number} time */
export const day = (time) => new Date(time).toLocaleDateString([], { month: "short", day: "numeric" });

/** @param {string | number} time */
export const isToday = (time) => new Date(time).toDateString() === new Date().toDateString();

/**
 * The time of day, and the day too unless it is today.
 * @param {string | number} time
 */
export const moment = (time) => (isToday(time) ? clock(time) : `${day(time)}, ${clock(time)}`);

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/**
 * @param {string} text
 * @param {number} length
 */
export function clip(text, length) {
  const characters = [...text];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : text;
}

/**
 * Cuts the middle, since names that are alike often differ at their ends.
 * @param {string} name
 * @param {number} length
 */
export function shorten(name, length) {
  const characters = [...name];
  if (characters.length <= length) return name;
  const start = Math.floor((length - 1) / 2);
  return `${characters.slice(0, start).join("")}…${characters.slice(start + 1 - length).join("")}`;
}

/** @param {number | null} milliseconds */
export function duration(milliseconds) {
  if (milliseconds === null) return UNKNOWN;
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds}s`;
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/**
 * @param {number} milliseconds
 * @param {boolean} isPartial
 */
export const timeSum = (milliseconds, isPartial) =>
  sum(Math.round(milliseconds / 1000), isPartial, (seconds) => duration(1000 * seconds));

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString([], { dateStyle: "medium" });
}
