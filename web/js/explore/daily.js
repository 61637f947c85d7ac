/** @import { Heading } from "../card.js" */
/** @import { Parameters } from "../feed.js" */
/** @import { Absence, Answer, Asking, Change, Described, Measure } from "../types.js" */
import { card } from "../card.js";
import { dateAxis } from "../chart/axes.js";
import { figureOf } from "../chart/plot.js";
import { chosenAmong } from "../choices.js";
import { picker } from "../controls.js";
import { dayOf, daysOf, fullDate } from "../dates.js";
import { h } from "../dom.js";
import { spelled } from "../format.js";
import { groupOf, MOST_LINES, moreGroupsNote } from "../groups.js";
import { markChanges } from "../overview/changes.js";
import { countButtons } from "./ids.js";
import { daysAhead, parse } from "./sets.js";

/** @type {Absence} */
const NO_ANSWER = { key: "gap", name: "No answer", meaning: "the warning above the chart says why." };

/**
 * An answer's rows, with a column for each field that any of them has.
 * @param {object[]} rows
 */
export function answerSheet(rows) {
  const present = new Set(rows.flatMap(Object.keys));
  return { columns: [...[...present].filter((column) => column !== "caveat"), "caveat"], rows };
}

/**
 * The rows of a total that have users, each with its group's name and colour.
 * @param {Asking} state
 * @param {Answer[]} totals
 * @param {string} name Of the one group, without a breakdown.
 */
export const groupsIn = (state, totals, name) =>
  totals
    .filter(({ users, base }) => !state.by || (base ?? users) > 0)
    .map((total, rank) => ({
      ...(state.by ? groupOf(state, total.value ?? "", rank) : { name, colour: "--blue" }),
      total,
    }));

/**
 * @typedef {object} Daily A query with a row for each date.
 * @property {Parameters & { to: string }} parameters
 * @property {Described<Answer>} answer
 * @property {Measure} measure
 * @property {ReturnType<typeof groupsIn>} groups
 */

/**
 * A chart of each day's answer, with the job's unusual days marked.
 * @param {Asking & { changes: Change[] }} state
 * @param {Omit<Heading, "about">} heading
 * @param {Daily} daily
 */
export function dailyCard(state, heading, daily) {
  const { answer, measure, groups } = daily;
  const { id, title } = heading;
  const content = () => {
    const days = daysOf({ first: state.from, last: dayOf(daily.parameters.to) });
    // Where the day that decides it is missing, nobody is no answer.
    const drawn = answer.rows.filter(({ partial, users }) => !partial || users > 0);
    const byValue = Map.groupBy(drawn, ({ value }) => value);
    const series = groups.slice(0, MOST_LINES).map(({ total, ...group }) => {
      const byDay = new Map(byValue.get(total.value)?.map((row) => [dayOf(row.date ?? ""), row]));
      return { ...group, points: days.map((day) => byDay.get(day) ?? NO_ANSWER) };
    });
    // A change in retention is dated by its cohort, whose own day was ordinary unless the question looks ahead too.
    const looksAhead = daysAhead(parse(String(daily.parameters.set))) > 0;
    const changes = state.changes.filter(({ date, day }) => looksAhead || date === day);
    const { marks, panel } = markChanges({ ...state, changes }, id, days, "day");
    const chart = figureOf({ id, name: title, kind: "line", measure, axis: dateAxis(days, "day"), series, marks });
    return [!state.by && oneDay(state, heading, daily, drawn), chart, moreGroupsNote(groups), panel];
  };
  const sheet = answerSheet(groups.length > 0 ? answer.rows : []);
  return card(state, { ...heading, about: answer.sentence, warnings: answer.warnings }, sheet, content);
}

/**
 * The answer on a date of the reader's choice, with its ids.
 * @param {Asking} state
 * @param {Omit<Heading, "about">} heading
 * @param {Daily} daily
 * @param {Answer[]} rows
 */
function oneDay(state, { variant = [] }, { parameters, measure }, rows) {
  const options = rows.map(({ date }) => date ?? "").toReversed();
  const choice = { name: "day", label: "Day", options, current: chosenAmong("day", options) };
  const row = rows.find(({ date }) => date === choice.current);
  if (!row) return undefined;
  const name = (/** @type {string} */ date) => fullDate(dayOf(date));
  const ofDay = { ...parameters, from: undefined, to: undefined, date: choice.current };
  const users = countButtons(state, "day", { parameters: ofDay, row, variant: [...variant, `on ${choice.current}`] });
  return h(
    "p",
    { id: "one-day", class: "lead" },
    picker(choice, name) || h("span", { class: "muted" }, name(choice.current)),
    measure !== "users" && h("b", { class: "value" }, spelled(row, measure)),
    h("span", {}, measure === "sum" && "from ", users, " users"),
  );
}
