/** @import { Heading } from "../card.js" */
/** @import { Asking, Described, Figure, Measure } from "../types.js" */
import { card } from "../card.js";
import { choose, chosen, chosenAmong } from "../choices.js";
import { switcher } from "../controls.js";
import { isoDate } from "../dates.js";
import { pathOf, replyAt } from "../feed.js";
import { groupsOf } from "../groups.js";
import { cohortTable, POOLING } from "../overview/cohorts.js";
import { firstPeriodFrom, where } from "../overview/figures.js";
import { whereOf } from "../state.js";
import { ask, line, row } from "./question.js";
import { ACTIVE, deeds, firstDeeds, NEW, stepBuilder } from "./step.js";

// What the Retention and Revenue views have in common: a table of cohorts that is worked out on request.

const PERIODS = ["day", "week", "month"];

/**
 * @param {Asking} state
 * @param {{ return?: string, sum?: string }} measured
 */
export function cohortQuestion(state, measured) {
  const days = state.to - state.from;
  const period = chosenAmong("period", PERIODS, days > 200 ? "month" : days > 31 ? "week" : "day");
  const users = { where: whereOf(state) || undefined, by: state.by || undefined };
  const dates = { from: isoDate(firstPeriodFrom(state)), to: isoDate(state.to) };
  return { metric: "retention", period, cohort: chosen("cohort") || "new", ...measured, ...users, ...dates };
}

/** @typedef {ReturnType<typeof cohortQuestion>} CohortQuestion */

/**
 * @param {Asking} state
 * @param {CohortQuestion} question
 */
export function cohortSlot({ names }, { cohort }) {
  const slot = { id: "start", label: "Cohort: users who", set: cohort };
  const offered = { Activity: [NEW, ACTIVE], ...firstDeeds(names), ...deeds(names) };
  return stepBuilder(names, { ...slot, change: (cohort) => choose({ cohort }) }, offered);
}

/** @param {CohortQuestion} question */
export const periodRow = ({ period }) =>
  row(
    "periods",
    "Cohorts by",
    line(switcher({ name: "period", label: "Cohorts by", options: PERIODS, current: period })),
  );

/**
 * @param {Asking} state
 * @param {Omit<Heading, "about"> & { measure: Measure }} heading
 * @param {CohortQuestion} question
 * @param {AbortSignal} signal
 */
export async function cohortCard(state, heading, question, signal) {
  const { period, from, cohort } = question;
  /** @type {Described<Figure>} */
  const { sentence, warnings, rows: figures } = await ask(state, "figures", question, signal);
  const outline = await replyAt(pathOf(state.job, "series", { cohorts_by: period, from }), signal);
  // The outline is that of every table of this period, whatever its cohort is called.
  const columns = outline.series.map((/** @type {object} */ track) => ({
    ...track,
    cohort: figures[0]?.cohort ?? cohort,
  }));
  const groups = state.by ? groupsOf(state, where(figures, { n: 0 })) : [];
  const { id, title: name, measure } = heading;
  const { sheet, content } = cohortTable(state, { id, name, period, measure, outline, columns, figures, groups });
  // A card's charts are made anew for each drawing.
  return () => card(state, { ...heading, about: `${sentence} ${POOLING}`, warnings }, sheet, content);
}
