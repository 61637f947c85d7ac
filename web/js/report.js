/** @import { Figure, Report, Source } from "./types.js" */
import { dayOf, isoDate } from "./dates.js";
import { healthOf } from "./status.js";

/**
 * The figures inside a report file.
 * @param {Report} report
 * @returns {Source}
 */
export function reportSource({ job, status, to: end, series }) {
  const health = healthOf(job, status);
  const oldest = series.reduce((oldest, { points }) => Math.min(oldest, points[0]?.[0] ?? oldest), Infinity);
  // The first week and month start before the first day.
  const first = Math.max(oldest, dayOf(job.since));
  const dates = { first, last: Math.max(first, Math.min(health.dates.last, end ?? Infinity)) };
  return {
    live: false,
    jobs: async () => [{ ...job, segmentsOnly: series.length > 0 && series.every(({ label }) => label.segment) }],
    health: async () => (series.length > 0 ? { ...health, dates } : { ...health, newest: null }),
    names: async () => undefined,
    figures: async (_, { segment, from, to }) =>
      series
        .filter(({ label }) => (label.segment ?? "") === segment)
        .flatMap(({ label, points }) =>
          points.filter(([day]) => from <= day && day <= to).map((point) => figure(label, point)),
        ),
  };
}

/**
 * @param {Report["series"][0]["label"]} label
 * @param {Report["series"][0]["points"][0]} point
 * @returns {Figure}
 */
function figure(label, [day, users, base, provisional, partial, caveat]) {
  const [status, rate] = /** @type {const} */ ([provisional ? "provisional" : "final", base ? users / base : null]);
  return { ...label, date: isoDate(day), users, base, rate, status, partial: !!partial, caveat };
}
