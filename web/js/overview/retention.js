/** @import { Figure, Label, Point, State, View } from "../types.js" */
/** @import { Row } from "./heatmap.js" */
import { card } from "../card.js";
import { numberAxis } from "../chart/axes.js";
import { figureOf } from "../chart/plot.js";
import { choose, chosen, chosenAmong } from "../choices.js";
import { picker, switcher } from "../controls.js";
import { figureSheet } from "../csv.js";
import { dayName, dayOf, fullDate, longDate, monthName, periodName } from "../dates.js";
import { h } from "../dom.js";
import { capital, count, known } from "../format.js";
import { MOST_LINES, moreGroupsNote } from "../groups.js";
import { along, calendarPeriods, distinct, labelOf, lastDayRead, periodsIn, pooled, where } from "./figures.js";
import { heatMap } from "./heatmap.js";
import { trend } from "./trends.js";

const NEWEST_ROWS = 30;
/** @type {Record<string, number[]>} */
const USUAL_OFFSETS = { day: [1, 7, 30], week: [1, 4, 8], month: [1, 3, 6] };

/** @param {string} cohort */
export const cohortName = (cohort) =>
  ["new", "active"].includes(cohort) ? `${capital(cohort)} users` : `Users of cohort “${cohort}”`;

/** @param {Pick<Label, "n" | "through">} offset */
export const offsetName = ({ n, through }) => (through === null ? `${n}` : `${n}–${through}`);

/**
 * The kind of cohort, which the headline follows too, and its period.
 * @param {State} state
 * @param {Figure[]} published
 */
export function retentionChoices({ from, to }, published) {
  const all = where(published, { metric: "retention" });
  const [cohorts, periods] = [distinct(all, "cohort").map(String).sort(), calendarPeriods(all)];
  const period = chosenAmong("period", periods, to - from > 200 ? "week" : "day");
  return {
    cohorts: { name: "cohort", label: "Cohort", options: cohorts, current: chosenAmong("cohort", cohorts, "new") },
    periods: { name: "period", label: "Cohorts by", options: periods, current: period },
  };
}

/**
 * A label for each offset, ranges after the single ones.
 * @param {Figure[]} published
 * @param {string} cohort
 * @param {string} period
 */
function offsetsOf(published, cohort, period) {
  const own = where(published, { metric: "retention", cohort, period });
  const offsets = [...new Map(own.map((figure) => [offsetName(figure), figure])).values()];
  offsets.sort((a, b) => (a.through ?? -1) - (b.through ?? -1) || Number(a.n) - Number(b.n));
  return offsets.map(({ n, through }) => labelOf("retention", period, { cohort, n, through }));
}

/**
 * The few offsets that stand for the rest: the usual ones, or else the job's first.
 * @param {Figure[]} published
 * @param {string} cohort
 * @param {string} period
 */
export function keyOffsets(published, cohort, period) {
  const all = offsetsOf(published, cohort, period).filter(({ n, through }) => n || through);
  const usual = all.filter(({ n, through }) => through === null && USUAL_OFFSETS[period]?.includes(Number(n)));
  return usual.length > 0 ? usual : all.slice(0, 3);
}

/**
 * Each cohort's figures as far as they are due, and their means.
 * @param {View} view
 * @param {Figure[]} figures Of one segment.
 * @param {Label[]} labels
 * @param {number[]} days
 */
function triangle(view, figures, labels, days) {
  const columns = labels.map((label) => {
    const due = days.filter((day) => lastDayRead(label, day) <= (view.health.newest ?? day));
    return along(view, figures, label, due);
  });
  const cohorts = days.map((day, at) => ({ day, points: columns.map((column) => column[at]) }));
  const means = columns.map((column) => (column.length > 0 ? pooled(column) : undefined));
  return { cohorts: cohorts.filter(({ points }) => points.some(Boolean)), means };
}

/** @param {(Point | undefined)[]} points */
function cohortSize(points) {
  const values = points.flatMap((point) => known(point) ?? []);
  return (values.find((value) => !value.partial) ?? values[0])?.base ?? null;
}

/** @param {View} view */
export function retention(view) {
  const { cohorts, periods } = retentionChoices(view, view.published);
  const [cohort, period] = [cohorts.current, periods.current];
  if (!period) return false;
  const figures = where(view.figures, { metric: "retention", period, cohort });
  const [labels, days] = [offsetsOf(figures, cohort, period), periodsIn(view, period, figures)];
  const everyone = { segment: figures[0]?.segment ?? null, name: "All cohorts", colour: "--blue" };
  const parts = (view.by ? view.groups : [everyone]).map((group) => {
    return { ...group, ...triangle(view, where(figures, { segment: group.segment }), labels, days) };
  });
  const means = parts.flatMap(({ segment, means }) =>
    labels.flatMap((label, at) => (known(means[at]) ? { ...label, ...known(means[at]), segment, date: "mean" } : [])),
  );
  const heading = {
    id: "retention",
    title: "Retention",
    about: `The share of each ${period}’s cohort active on a later ${period}. The curve pools the cohorts, partial ones left out.`,
    controls: [picker(cohorts, cohortName), switcher(periods)],
    variant: [cohort, period],
  };
  return card(view, heading, figureSheet([...figures, ...means]), () => {
    const singles = labels.filter(({ through }) => through === null).map(({ n }) => Number(n));
    const name = (/** @type {number} */ n) => `${capital(period)} ${n}`;
    const series = parts.slice(0, MOST_LINES).map((part) => {
      return { ...part, points: singles.map((_, at) => part.means[at] ?? "uncomputed") };
    });
    const axis = numberAxis(singles, name, name);
    /** @type {Row[]} */
    const pooledRows = parts.map(({ name, colour, means, cohorts }) => {
      const size = view.by ? cohorts.reduce((all, { points }) => all + (cohortSize(points) ?? 0), 0) : undefined;
      const title = view.by ? `${name}: all whole cohorts in the range` : "All whole cohorts in the range";
      return { name, colour: view.by && colour, title, size, points: means, isPooled: !view.by };
    });
    const { rows, more } = cohortRows(view.by ? [] : (parts[0]?.cohorts ?? []), period);
    return [
      series.some(({ points }) => points.some(known)) &&
        figureOf({ id: "retention", name: "Pooled retention", kind: "line", measure: "rate", axis, series }),
      heatMap({ first: view.by || "Cohort", period, offsets: labels.map(offsetName) }, [...pooledRows, ...rows], more),
      moreGroupsNote(view.groups),
      cohort === "new" && firstCohortsNote(view, figures),
    ];
  });
}

/**
 * @param {ReturnType<typeof triangle>["cohorts"]} cohorts
 * @param {string} period
 */
function cohortRows(cohorts, period) {
  const everyRow = chosen("rows") === "all";
  const rowName = { week: longDate, month: monthName }[period] ?? (everyRow ? fullDate : dayName);
  const rows = (everyRow ? cohorts : cohorts.slice(-NEWEST_ROWS)).map(({ day, points }) => {
    return { name: rowName(day), title: periodName(day, period), size: cohortSize(points), points };
  });
  const click = () => choose({ rows: everyRow ? "" : "all" });
  const caption = everyRow ? `Show only the newest ${NEWEST_ROWS}` : `Show all ${count(cohorts.length)} cohorts`;
  return { rows, more: cohorts.length > NEWEST_ROWS && h("button", { id: "rows", onClick: click }, caption) };
}

/**
 * Shown near the start of history, where older users pass for new ones.
 * @param {View} view
 * @param {Figure[]} figures
 */
function firstCohortsNote({ job }, figures) {
  const since = dayOf(job.since);
  const note = `New means first seen by this job, so the first cohorts hold everyone who came before ${longDate(since)}.`;
  const isMixed = figures.some(({ caveat, date }) => caveat === "older_users" && dayOf(date) <= since + 30);
  return isMixed && h("p", { class: "note" }, note);
}

/** @param {View} view */
export function retentionOverTime(view) {
  const { cohorts, periods } = retentionChoices(view, view.published);
  const [cohort, period] = [cohorts.current, periods.current];
  const about = `${cohortName(cohort)} who came back, by the ${period} of their cohort.`;
  const heading = { id: "returns", title: "Retention over time", about, variant: [cohort, period] };
  const lines = keyOffsets(view.published, cohort, period).map((label) => {
    return { name: `${capital(period)} ${offsetName(label)}`, label };
  });
  return trend(view, heading, { period, measure: "rate", lines });
}
