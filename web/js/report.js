/** @import { Day, Figure, Report, Source } from "./types.js" */
import { dayOf, isoDate } from "./dates.js";
import { healthOf } from "./status.js";

/**
 * The figures inside a report file.
 * @param {Report} report
 * @returns {Source}
 */
export function reportSource({ job, health: checkup, outline, to: end, series }) {
  const health = healthOf(job, checkup);
  const oldest = series.reduce((oldest, { points }) => Math.min(oldest, points[0]?.[0] ?? oldest), Infinity);
  // The first week and month start before the first day.
  const first = Math.max(oldest, dayOf(job.since));
  const dates = { first, last: Math.max(first, Math.min(health.dates.last, end ?? Infinity)) };
  return {
    live: false,
    jobs: async () => [{ ...job, segmentsOnly: series.length > 0 && series.every(({ label }) => label.segment) }],
    health: async () => (series.length > 0 ? { ...health, dates } : { ...health, newest: null }),
    names: async () => undefined,
    about: async () => undefined,
    outline: async () => outline,
    figures: async (_, { segment, metric, from, to }) =>
      series
        .filter(({ label }) => (label.segment ?? "") === segment && (metric?.includes(label.metric) ?? true))
        .flatMap(({ label, points, sums }) => {
          let day = 0;
          return points.flatMap((point, at) => {
            day += point[0];
            return from <= day && day <= to ? figure(label, day, point, sums?.[at]) : [];
          });
        }),
  };
}

/**
 * @param {Report["series"][0]["label"]} label
 * @param {Day} day
 * @param {Report["series"][0]["points"][0]} point
 * @param {[sum: number, perUser: number | null] | undefined} amounts
 * @returns {Figure}
 */
function figure(label, day, [, users, base, marks], amounts) {
  const [provisional, partial, caveat] = marks ?? [];
  const [status, rate] = /** @type {const} */ ([provisional ? "provisional" : "final", base ? users / base : null]);
  const summed = amounts && { sum: amounts[0], [label.metric === "retention" ? "lifetime_value" : "mean"]: amounts[1] };
  return { ...label, ...summed, date: isoDate(day), users, base, rate, status, partial: !!partial, caveat };
}
