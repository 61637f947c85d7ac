/** @import { Label, Outline, State, Track } from "../types.js" */
import { chosenAmong } from "../choices.js";
import { capital } from "../format.js";
import { calendarPeriods, distinct, where } from "./figures.js";

// Which of the job's retention figures are on show.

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
 * @param {Outline} outline
 */
export function retentionChoices({ from, to }, { series }) {
  const all = where(series, { metric: "retention" });
  const cohorts = distinct(all, "cohort").map(String).sort();
  const cohort = chosenAmong("cohort", cohorts, "new");
  const periods = calendarPeriods(where(all, { cohort }));
  const period = chosenAmong("period", periods, to - from > 200 ? "week" : "day");
  return {
    cohorts: { name: "cohort", label: "Cohort", options: cohorts, current: cohort },
    periods: { name: "period", label: "Cohorts by", options: periods, current: period },
  };
}

/**
 * A series for each offset, ranges after the single ones.
 * @param {Track[]} series
 * @param {string} cohort
 * @param {string} period
 */
export const offsetsOf = (series, cohort, period) =>
  where(series, { metric: "retention", cohort, period }).sort(
    (a, b) => (a.through ?? -1) - (b.through ?? -1) || Number(a.n) - Number(b.n),
  );

/**
 * The few offsets that stand for the rest: the usual ones, or else the job's first.
 * @param {Track[]} series
 * @param {string} cohort
 * @param {string} period
 */
export function keyOffsets(series, cohort, period) {
  const all = offsetsOf(series, cohort, period).filter(({ n, through }) => n || through);
  const usual = all.filter(({ n, through }) => through === null && USUAL_OFFSETS[period]?.includes(Number(n)));
  return usual.length > 0 ? usual : all.slice(0, 3);
}
