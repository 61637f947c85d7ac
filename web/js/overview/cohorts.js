/** @import { Day, Figure, Group, Measure, Outline, Point, State, Track } from "../types.js" */
/** @import { Row } from "./heatmap.js" */
import { numberAxis } from "../chart/axes.js";
import { figureOf } from "../chart/plot.js";
import { choose, chosen } from "../choices.js";
import { figureSheet } from "../csv.js";
import { dayName, fullDate, longDate, monthName, periodName } from "../dates.js";
import { h } from "../dom.js";
import { capital, count, known } from "../format.js";
import { MOST_LINES, moreGroupsNote } from "../groups.js";
import { along, dueAmong, labelOf, periodsIn, pooled } from "./figures.js";
import { heatMap } from "./heatmap.js";
import { offsetName } from "./offsets.js";

const NEWEST_ROWS = 30;

export const POOLING = "The curve pools the cohorts, leaving out those that are partial or have a caveat.";

/**
 * @typedef {object} Cohorts
 * @property {string} id
 * @property {string} name
 * @property {string} period
 * @property {Measure} measure
 * @property {Outline} outline
 * @property {Track[]} columns One for each offset.
 * @property {Figure[]} figures
 * @property {Group[]} groups Empty without a breakdown.
 */

/**
 * Pooled curves, over a triangle of the cohorts or, under a breakdown, of each group's means.
 * @param {State} state
 * @param {Cohorts} cohorts
 */
export function cohortTable(state, cohorts) {
  const { id, name, period, measure, figures, groups } = cohorts;
  const days = periodsIn(state, period, figures);
  const columns = cohorts.columns.filter((track) => dueAmong(state, track, days).length > 0);
  const everyone = { segment: figures[0]?.segment ?? null, name: "All cohorts", colour: "--blue" };
  const bySegment = Map.groupBy(figures, ({ segment }) => segment);
  const parts = (state.by ? groups : [everyone]).map((group) => {
    return { ...group, ...triangle(state, { ...cohorts, columns, figures: bySegment.get(group.segment) ?? [] }, days) };
  });

  const cells = parts.flatMap(({ rows }) =>
    rows.flatMap(({ points, size }) =>
      points.flatMap((point) => (known(point) ? { ...point, cohort_users: size } : [])),
    ),
  );
  const means = parts.flatMap(({ segment, means, size }) =>
    columns.flatMap((track, at) => {
      const mean = known(means[at]);
      return mean ? { ...labelOf(track), ...mean, segment, date: "mean", cohort_users: size } : [];
    }),
  );

  const content = () => {
    const singles = columns.filter(({ through }) => through === null).map(({ n }) => Number(n));
    const title = (/** @type {number} */ n) => `${capital(period)} ${n}`;
    // A first point at 100% says nothing, and would press the rest of the curve flat.
    const isWhole = measure === "rate" && singles[0] === 0 && parts.every(({ means }) => known(means[0])?.rate === 1);
    const start = isWhole && singles.length > 1 ? 1 : 0;
    const series = parts.slice(0, MOST_LINES).map((part) => {
      return { ...part, points: part.means.slice(start, singles.length).flatMap((mean) => mean ?? []) };
    });
    const axis = numberAxis(singles.slice(start), title, title);
    /** @type {Row[]} */
    const pooledRows = parts.map(({ name, colour, means, size }) => {
      const title = `${name}, pooled`;
      return { name, colour: state.by && colour, title, size, points: means, isPooled: !state.by };
    });
    const { rows, more } = cohortRows(state.by ? [] : (parts[0]?.rows ?? []), period);
    const layout = { name, by: state.by, period, measure, offsets: columns.map(offsetName) };
    return [
      series.some(({ points }) => points.some(known)) && figureOf({ id, name, kind: "line", measure, axis, series }),
      heatMap(layout, [...pooledRows, ...rows], more),
      moreGroupsNote(groups),
    ];
  };
  return { sheet: figureSheet([...cells, ...means], ["cohort_users"]), content };
}

/**
 * Each cohort's figures as far as they are due, and their means.
 * @param {State} state
 * @param {Cohorts} cohorts With the figures of one group.
 * @param {Day[]} days
 */
function triangle(state, { outline, columns, figures, measure }, days) {
  const byOffset = Map.groupBy(figures, offsetName);
  const cells = columns.map((track) => {
    return along(outline, byOffset.get(offsetName(track)) ?? [], track, dueAmong(state, track, days));
  });
  const rows = days.flatMap((day, at) => {
    const points = cells.map((column) => column[at]);
    return points.some(Boolean) ? { day, points, size: cohortSize(points) } : [];
  });
  const means = cells.map(pooled);
  const size = rows.reduce((all, { size }) => all + (size ?? 0), 0);
  return { rows, size, means: measure === "lifetime_value" ? accumulated(means) : means };
}

/**
 * Adds up each period's pooled amount for a user. Pooling the cohorts' own running totals would make the curve fall
 * wherever a rich cohort's data ends.
 * @param {(Point | undefined)[]} means
 */
function accumulated(means) {
  let [total, partial] = [0, false];
  return means.map((point) => {
    const mean = known(point);
    partial ||= mean?.partial ?? true;
    if (!mean?.base) return point;
    total += (mean.sum ?? 0) / mean.base;
    return { ...mean, partial, lifetime_value: total };
  });
}

/** @param {(Point | undefined)[]} points */
function cohortSize(points) {
  const values = points.flatMap((point) => known(point) ?? []);
  return (values.find((value) => !value.partial) ?? values[0])?.base ?? null;
}

/**
 * @param {ReturnType<typeof triangle>["rows"]} cohorts
 * @param {string} period
 */
function cohortRows(cohorts, period) {
  const everyRow = chosen("rows") === "all";
  const rowName = { week: longDate, month: monthName }[period] ?? (everyRow ? fullDate : dayName);
  const rows = (everyRow ? cohorts : cohorts.slice(-NEWEST_ROWS)).map(({ day, points, size }) => {
    return { name: rowName(day), title: periodName(day, period), size, points };
  });
  const click = () => choose({ rows: everyRow ? "" : "all" });
  const caption = everyRow ? `Show only the newest ${NEWEST_ROWS}` : `Show all ${count(cohorts.length)} cohorts`;
  return { rows, more: cohorts.length > NEWEST_ROWS && h("button", { id: "rows", onClick: click }, caption) };
}
