/** @import { Absence, Day, Figure, Label, Outline, Point, State, Track, Value } from "../types.js" */
import { dayOf, isoDate, step } from "../dates.js";
import { capital, known } from "../format.js";

export const GROWTH_METRICS = ["retained", "resurrected", "new", "churned", "quick_ratio"];
const BUILT_IN = ["active", "stickiness", "retention", "streak", "days_active", ...GROWTH_METRICS];

/**
 * @template {object} Item
 * @param {Item[]} items Figures or series.
 * @param {Partial<Item>} wanted
 */
export function where(items, wanted) {
  const fields = /** @type {(keyof Item)[]} */ (Object.keys(wanted));
  return items.filter((item) => fields.every((field) => item[field] === wanted[field]));
}

/**
 * @template Item
 * @template {keyof Item} Field
 * @param {Item[]} items
 * @param {Field} field
 */
export const distinct = (items, field) => [...new Set(items.map((item) => item[field]))];

/**
 * The series that the job file defines.
 * @param {Outline} outline
 */
export const customSeries = ({ series }) =>
  series.filter(({ metric }) => !BUILT_IN.includes(metric)).sort((a, b) => a.metric.localeCompare(b.metric));

/**
 * @param {Label} label Or anything that has one.
 * @returns {Label}
 */
export const labelOf = ({ metric, period, cohort, n, through }) => ({ metric, period, cohort, n, through });

/**
 * @param {Track} track
 * @param {Day} date
 */
export const lastDayRead = ({ period, periods_ahead }, date) => step(date, period, periods_ahead + 1) - 1;

/**
 * The dates whose figures have had all their days.
 * @param {State} state
 * @param {Track} track
 * @param {Day[]} days
 */
export const dueAmong = ({ asOf, health, tab }, track, days) =>
  days.filter((day) => lastDayRead(track, day) <= (tab === "overview" ? (health.newest ?? asOf) : asOf));

/**
 * The server's reason for a figure that is not there.
 * @param {Outline} outline
 * @param {Track} track
 * @param {Day} day
 * @returns {Absence}
 */
export function absence({ reasons }, { if_absent: stretches }, day) {
  const date = isoDate(day);
  const key = (stretches.find(({ until }) => date <= until) ?? stretches.at(-1))?.reason ?? "";
  return { key, name: key, meaning: "", ...reasons[key] };
}

/**
 * A series' figure on each of some dates, or why it has none.
 * @param {Outline} outline
 * @param {Figure[]} figures Of one segment.
 * @param {Track} track
 * @param {Day[]} days
 * @returns {(Figure | Absence)[]}
 */
export function along(outline, figures, track, days) {
  const byDay = new Map(where(figures, labelOf(track)).map((figure) => [dayOf(figure.date), figure]));
  return days.map((day) => byDay.get(day) ?? absence(outline, track, day));
}

/** @param {Label[]} labels */
export const calendarPeriods = (labels) =>
  ["day", "week", "month"].filter((period) => labels.some((label) => label.period === period));

/**
 * The rolling windows, shortest first.
 * @param {Label[]} labels
 */
export const windows = (labels) =>
  distinct(labels, "period")
    .filter(windowDays)
    .sort((a, b) => windowDays(a) - windowDays(b));

/** @param {string} period */
export const windowDays = (period) => Number.parseInt(period, 10) || 0;

/**
 * The earliest date of a figure in the range. The first week and month start before the job's first day.
 * @param {State} state
 */
export const firstPeriodFrom = ({ from, health }) => (from > health.dates.first ? from : Math.max(0, from - 31));

/**
 * The first day of every closed period in the range, with a figure or without: that is what makes gaps show.
 * @param {State} state
 * @param {string} period
 * @param {Figure[]} figures Of that period. They tell which day weeks start on.
 */
export function periodsIn(state, period, figures) {
  let day = figures.reduce((first, figure) => Math.min(first, dayOf(figure.date)), state.to);
  while (step(day, period, -1) >= state.from) day = step(day, period, -1);
  const days = [];
  for (; day <= state.to && hasClosed(state, day, period); day = step(day, period, 1)) days.push(day);
  return days;
}

/**
 * @param {State} state
 * @param {Day} day
 * @param {string} period
 */
export const hasClosed = (state, day, period) => step(day, period, 1) - 1 <= (state.health.newest ?? state.to);

/**
 * The mean across cohorts: all their users over all their bases. One doubtful cohort can outweigh the rest, so those
 * with a caveat count only if there are no others, and partial ones only if there are none of those. The mean then
 * has their mark.
 * @param {Point[]} points At least one.
 * @returns {Point | undefined}
 */
export function pooled(points) {
  const values = points.flatMap((point) => known(point) ?? []);
  const whole = values.filter(({ partial }) => !partial);
  const sound = whole.filter(({ caveat, base }) => !caveat && base);
  const best = [sound, whole, values].find((some) => some.length > 0);
  if (!best) return points.at(-1);
  return { ...sum(best), status: best.some(({ status }) => status === "final") ? "final" : "provisional" };
}

/**
 * @param {Value[]} values At least one.
 * @param {number | null} [base] When they all share one.
 * @returns {Value}
 */
export function sum(values, base = values.reduce((all, value) => all + (value.base ?? 0), 0)) {
  const users = values.reduce((all, value) => all + value.users, 0);
  const [status, partial] = [values[0]?.status ?? "final", values.some((value) => value.partial)];
  const caveat = values.find((value) => value.caveat)?.caveat;
  const total = { users, base, rate: base ? users / base : null, status, partial, caveat };
  if (typeof values[0]?.sum !== "number") return total;
  // Sums are exact decimals, and adding them as floats must not show in a CSV file.
  return { ...total, sum: Number(values.reduce((all, value) => all + (value.sum ?? 0), 0).toPrecision(15)) };
}

/** @param {string} metric */
export const customName = (metric) => capital(metric.replaceAll("_", " "));
