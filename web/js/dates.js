/** @import { Day, Span } from "./types.js" */

// Dates belong to the job's time zone, not the reader's, so they are all handled as UTC.
const DAY_MS = 86_400_000;

/** @param {string} date */
export const dayOf = (date) => Date.parse(date) / DAY_MS;

/** @param {Day} day */
export const isoDate = (day) => new Date(day * DAY_MS).toISOString().slice(0, 10);

/** @param {Intl.DateTimeFormatOptions} parts */
function speller(parts) {
  const format = new Intl.DateTimeFormat("en-US", { ...parts, timeZone: "UTC" });
  return (/** @type {Day} */ day) => format.format(day * DAY_MS);
}

export const shortDate = speller({ day: "numeric", month: "short" });
export const longDate = speller({ day: "numeric", month: "short", year: "numeric" });
export const fullDate = speller({ weekday: "short", day: "numeric", month: "short", year: "numeric" });
export const dayName = speller({ weekday: "short", day: "numeric", month: "short" });
export const monthName = speller({ month: "short", year: "numeric" });

/**
 * The first day of the period that is `count` after the one starting on `day`.
 * @param {Day} day
 * @param {string} period
 * @param {number} count
 */
export function step(day, period, count) {
  if (period !== "month") return day + count * (period === "week" ? 7 : 1);
  const date = new Date(day * DAY_MS);
  return date.setUTCMonth(date.getUTCMonth() + count) / DAY_MS;
}

/**
 * Gathers days into runs of consecutive ones.
 * @param {Day[]} days
 */
export function runs(days) {
  /** @type {Span[]} */
  const found = [];
  for (const day of [...new Set(days)].sort((a, b) => a - b)) {
    const run = found.at(-1);
    if (run?.last === day - 1) run.last = day;
    else found.push({ first: day, last: day });
  }
  return found;
}

/**
 * @param {Day} day
 * @param {string} period
 */
export function periodName(day, period) {
  if (period === "month") return monthName(day);
  return period === "week" ? `Week of ${longDate(day)}` : fullDate(day);
}

/** @param {Span} span */
export const spanName = ({ first, last }) => [...new Set([first, last])].map(longDate).join(" to ");

/** @param {Span} span */
export const daysOf = ({ first, last }) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

/**
 * @param {Span} one
 * @param {Span} other
 */
export const overlap = (one, other) => one.first <= other.last && one.last >= other.first;
