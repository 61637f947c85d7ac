/** @import { Look, Measure, Point, Value } from "./types.js" */

export const count = new Intl.NumberFormat("en-US").format;
export const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;

const twoDecimals = new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 }).format;
const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 }).format;

/**
 * A sum or a mean of an amount. Its unit is not known, so it has no currency sign.
 * @param {number | null | undefined} number
 */
export function amount(number) {
  if (typeof number !== "number") return "–";
  if (Number.isInteger(number)) return count(number);
  return Math.abs(number) < 0.1 ? threeDigits(number) : twoDecimals(number);
}

/** @param {number} number */
export const signedAmount = (number) => `${number > 0 ? "+" : number < 0 ? "−" : ""}${amount(Math.abs(number))}`;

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
 * What is usually meant by a value: an amount if it has one, for each user if it has a base; else a rate or a count.
 * @param {Value} value
 * @returns {Measure}
 */
export function usualMeasure({ base, sum }) {
  if (typeof sum === "number") return base === null ? "sum" : "mean";
  return base === null ? "users" : "rate";
}

/**
 * @param {Value | undefined} value
 * @param {Measure} measure
 */
export const sizeOf = (value, measure) => value?.[measure === "ratio" ? "rate" : measure] ?? null;

/**
 * @param {Value} value
 * @param {Measure} [measure]
 */
export function spelled(value, measure = usualMeasure(value)) {
  const size = sizeOf(value, measure);
  if (measure === "ratio") return size?.toFixed(2) ?? "–";
  return measure === "rate" ? percent(size) : amount(size);
}

/**
 * What a number was worked out from.
 * @param {Value} value
 * @param {Measure} measure
 */
export function workings(value, measure) {
  const { users, base, rate, low, high, sum } = value;
  const interval = typeof high === "number" ? ` (${percent(low)} to ${percent(high)})` : "";
  const texts = {
    users: base ? `${percent(rate)} of ${count(base)}` : "",
    rate: counts(value) + interval,
    ratio: `${count(users)} in, ${count(base ?? 0)} out`,
    sum: `from ${counted(users, "user")}`,
    mean: `${amount(sum)} over ${counted(base ?? users, "user")}`,
    lifetime_value: `${amount(sum)} in this period, over ${counted(base ?? 0, "user")}`,
  };
  return texts[measure];
}

/**
 * @template {Value} Known
 * @param {Known | Look | undefined} point
 */
export const known = (point) => (point && "users" in point ? point : undefined);

/** The marks that a figure can have: each one's name, and what it means. */
const MARKS = /** @type {const} */ ({
  open: ["Open", "the day has not closed."],
  provisional: ["Provisional", "late activity can still change it."],
  partial: ["Partial", "some of the days that it reads have no data."],
  older_users: ["May hold older users", "some who count as new here probably came before, on days that are not known."],
  stale: ["Stale", "a day that it reads has changed, and it could not be counted again."],
});

/**
 * @param {Look | Pick<Value, "users" | "status" | "partial" | "caveat">} point
 * @returns {Look[]}
 */
export function looks(point) {
  if (!("users" in point)) return [point];
  const { status, partial, caveat } = point;
  const all = /** @type {const} */ ([status !== "final" && status, partial && "partial", caveat]);
  return all.flatMap((key) => (key ? { key, name: MARKS[key][0], meaning: MARKS[key][1] } : []));
}

/** @param {Point[]} points */
export const distinctLooks = (points) => [...new Map(points.flatMap(looks).map((look) => [look.key, look])).values()];

/** @param {Look} look */
export const explanation = ({ name, meaning }) => `${name}: ${meaning}`;

/** @param {Point[]} points */
export const reasons = (points) => distinctLooks(points).map(explanation);

/** @param {string} instant */
export function ago(instant) {
  const minutes = Math.floor((Date.now() - Date.parse(instant)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${counted(minutes, "minute")} ago`;
  const hours = Math.floor(minutes / 60);
  return `${hours < 48 ? counted(hours, "hour") : counted(Math.floor(hours / 24), "day")} ago`;
}
