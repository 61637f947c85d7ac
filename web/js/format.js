/** @import { Point, Value } from "./types.js" */

export const count = new Intl.NumberFormat("en-US").format;
export const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;

/**
 * Rounding never turns some users into none, or most into all.
 * @param {number | null | undefined} rate
 */
export function percent(rate, digits = 1) {
  if (typeof rate !== "number") return "–";
  const [text, least] = [(rate * 100).toFixed(digits), 10 ** -digits];
  if (rate > 0 && Number(text) === 0) return `<${least.toFixed(digits)}%`;
  return rate < 1 && Number(text) === 100 ? `>${(100 - least).toFixed(digits)}%` : `${text}%`;
}

/** @param {number} share Of 1, such as the difference of two rates. */
export function signed(share) {
  const amount = Math.abs(100 * share).toFixed(1);
  return amount === "0.0" ? amount : `${share > 0 ? "+" : "−"}${amount}`;
}

/** @param {string} word */
export const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);

/**
 * @param {number} number
 * @param {string} noun
 */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/**
 * The two counts behind a rate.
 * @param {Value} value
 */
export const counts = ({ users, base }) => (base === null ? "" : `${count(users)} of ${count(base)}`);

/**
 * A rate where there is a base, and otherwise a count.
 * @param {Value} value
 */
export const spelled = ({ users, base, rate }) => (base === null ? count(users) : percent(rate));

/** @param {Point | undefined} point */
export const known = (point) => (typeof point === "object" ? point : undefined);

/** What sets a point apart from a plain final figure: its name, and what that means. */
export const LOOKS = /** @type {const} */ ({
  open: ["Open", "the day has not closed."],
  provisional: ["Provisional", "late activity can still change it."],
  partial: ["Partial", "some of the days that it reads have no data."],
  older_users: ["May hold older users", "some who count as new here probably came before, on days that are not known."],
  stale: ["Stale", "a day that it reads has changed, and it could not be counted again."],
  gap: ["No data", "a day that it needs has no data. This is not a zero."],
  early: ["Too early", "it would read days from before the job’s first."],
  uncomputed: ["Not computed", "it was added later, or its data had expired. A backfill fills in what it can."],
});

/**
 * @param {Point} point
 * @returns {(keyof typeof LOOKS)[]}
 */
export function looks(point) {
  if (typeof point === "string") return [point];
  const { status, partial, caveat } = point;
  const all = /** @type {const} */ ([status !== "final" && status, partial && "partial", caveat]);
  return all.flatMap((look) => look || []);
}

/** @param {Point[]} points */
export const reasons = (points) => [...new Set(points.flatMap(looks))].map((look) => LOOKS[look].join(": "));

/** @param {string} instant */
export function ago(instant) {
  const minutes = Math.floor((Date.now() - Date.parse(instant)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${counted(minutes, "minute")} ago`;
  const hours = Math.floor(minutes / 60);
  return `${hours < 48 ? counted(hours, "hour") : counted(Math.floor(hours / 24), "day")} ago`;
}
