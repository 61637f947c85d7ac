/** @import { Absence, Day, Figure, Label, Point, Span, State, Value } from "../types.js" */
import { dayOf, overlap, step } from "../dates.js";
import { capital } from "../format.js";

export const GROWTH_METRICS = ["retained", "resurrected", "new", "churned", "quick_ratio"];
const BUILT_IN = ["active", "stickiness", "retention", "streak", "days_active", ...GROWTH_METRICS];

/**
 * @param {Figure[]} figures
 * @param {Partial<Figure>} wanted
 */
export function where(figures, wanted) {
  const fields = /** @type {(keyof Figure)[]} */ (Object.keys(wanted));
  return figures.filter((figure) => fields.every((field) => figure[field] === wanted[field]));
}

/**
 * @template {keyof Figure} Field
 * @param {Figure[]} figures
 * @param {Field} field
 */
export const distinct = (figures, field) => [...new Set(figures.map((figure) => figure[field]))];

/**
 * The first figure of each metric that the job file defines.
 * @param {Figure[]} figures
 */
export const customMetrics = (figures) =>
  distinct(figures, "metric")
    .filter((metric) => !BUILT_IN.includes(metric))
    .sort()
    .flatMap((metric) => figures.find((figure) => figure.metric === metric) ?? []);

/**
 * @param {string} metric
 * @param {string} period
 * @param {Partial<Label>} [more]
 * @returns {Label}
 */
export const labelOf = (metric, period, more) => ({ metric, period, cohort: null, n: null, through: null, ...more });

/**
 * The days that a figure reads, as far as its label tells.
 * @param {Label} label
 * @param {Day} date
 * @returns {Span[]}
 */
function daysRead({ metric, period, n, through }, date) {
  const periods = (/** @type {number} */ first, last = first) => {
    return { first: step(date, period, first), last: step(date, period, last + 1) - 1 };
  };
  if (metric === "retention") return [periods(0), periods(n ?? 0, through ?? n ?? 0)];
  if (metric === "streak") return [periods(1 - (n ?? 1), 0)];
  if (GROWTH_METRICS.includes(metric)) return [periods(-1, 0)];
  return [periods(1 - (windowDays(period) || 1), 0)];
}

/**
 * @param {Label} label
 * @param {Day} date
 */
export const lastDayRead = (label, date) => daysRead(label, date).at(-1)?.last ?? date;

/**
 * @param {State} state
 * @param {Label} label
 * @param {Day} date
 * @returns {Absence}
 */
function absence({ job, health }, label, date) {
  const read = daysRead(label, date);
  if (read.some(({ first }) => first < dayOf(job.since))) return "early";
  return read.some((span) => health.gaps.some((gap) => overlap(gap, span))) ? "gap" : "uncomputed";
}

/**
 * A label's figure on each of some dates, or why it has none.
 * @param {State} state
 * @param {Figure[]} figures Of one segment.
 * @param {Label} label
 * @param {Day[]} days
 * @returns {(Figure | Absence)[]}
 */
export function along(state, figures, label, days) {
  const byDay = new Map(where(figures, label).map((figure) => [dayOf(figure.date), figure]));
  return days.map((day) => byDay.get(day) ?? absence(state, label, day));
}

/** @param {Figure[]} figures */
export const calendarPeriods = (figures) =>
  ["day", "week", "month"].filter((period) => figures.some((figure) => figure.period === period));

/**
 * The rolling windows, shortest first.
 * @param {Figure[]} figures
 */
export const windows = (figures) =>
  distinct(figures, "period")
    .filter(windowDays)
    .sort((a, b) => windowDays(a) - windowDays(b));

/** @param {string} period */
export const windowDays = (period) => Number.parseInt(period, 10) || 0;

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
 * The mean across cohorts: all users over all bases, partial figures left out.
 * @param {Point[]} points
 * @returns {Point}
 */
export function pooled(points) {
  const values = points.filter((point) => typeof point === "object");
  const whole = values.filter((value) => !value.partial);
  if (whole.length === 0) return points.includes("gap") ? "gap" : values.length > 0 ? "early" : "uncomputed";
  const status = whole.some((value) => value.status === "final") ? "final" : "provisional";
  return { ...sum(whole), status };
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
  return { users, base, rate: base ? users / base : null, status, partial, caveat };
}

/** @param {string} metric */
export const customName = (metric) => capital(metric.replaceAll("_", " "));
