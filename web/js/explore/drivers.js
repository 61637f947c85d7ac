/** @import { Column } from "../table.js" */
/** @import { Asking, Described, Driver } from "../types.js" */
import { badges, card } from "../card.js";
import { choose, chosen, toTab } from "../choices.js";
import { link } from "../controls.js";
import { h, variables } from "../dom.js";
import { capital, percent, signed } from "../format.js";
import { stacked, table } from "../table.js";
import { builder } from "./builder.js";
import { answerSheet } from "./daily.js";
import { countButtons } from "./ids.js";
import { filterInRange } from "./in-range.js";
import { ask, formOf, line, row, scopeOf, terminal } from "./question.js";
import { ACTIVE, deeds, firstDeeds, NEW, stepBuilder } from "./step.js";
import { numberField } from "./timing.js";

const USUAL_DAYS = 7;
const FOURTH_WEEK = { from: 21, to: 27 };

/** @param {Asking} state */
function questionOf(state) {
  const [of, target] = [chosen("of") || "new", chosen("target") || "active[21..27]"];
  const days = /^[1-9]\d{0,3}$/.test(chosen("days")) ? Number(chosen("days")) : USUAL_DAYS;
  return { of, target, days, parameters: { of, target, days: `0..${days - 1}`, ...scopeOf(state, [of, target]) } };
}

/** @param {Asking} state */
function form(state) {
  const { names } = state;
  const { of, target, days, parameters } = questionOf(state);
  const starts = { Activity: [NEW, ACTIVE], ...firstDeeds(names), ...deeds(names) };
  const number = { id: "days", label: "Days in which actions count", value: days };
  const early = line(
    h("span", {}, "in their first"),
    numberField(number, (days) => choose({ days: String(days) })),
    h("span", {}, days === 1 ? "day" : "days"),
  );
  const goal = { id: "target", label: "The goal: they", set: target, days: FOURTH_WEEK };
  return formOf(
    "drivers-question",
    "Drivers",
    stepBuilder(names, { id: "of", label: "Of users who", set: of, change: (of) => choose({ of }) }, starts),
    row("early", "Early actions", early),
    builder(state, { ...goal, change: (target) => choose({ target }) }),
    terminal(state, "drivers", parameters),
  );
}

/**
 * @param {Asking} state
 * @param {AbortSignal} signal
 */
async function* answer(state, signal) {
  const { of, target, days, parameters } = questionOf(state);
  /** @type {Described<Driver>} */
  const { sentence, warnings, rows } = await ask(state, "drivers", parameters, signal);
  const variant = [target, `of ${of}`, `first ${days} days`];
  const heading = { id: "drivers", title: "Early actions and the goal", about: sentence, warnings, variant };
  const note = "“Goes with” is not “causes”: to learn whether an action helps, try it as an experiment.";
  const content = () => [ranking(state, rows, parameters), h("p", { class: "note" }, note)];
  yield [card(state, heading, answerSheet(rows), content)];
}

/**
 * @param {Asking} state
 * @param {Driver[]} drivers
 * @param {ReturnType<typeof questionOf>["parameters"]} question
 */
function ranking(state, drivers, { of, where, from, to }) {
  const reach =
    Math.max(...drivers.flatMap(({ adjusted_low: low, adjusted_high: high }) => [-(low ?? 0), high ?? 0])) || 1;
  const place = (/** @type {number | null} */ difference) => 0.5 + (difference ?? 0) / reach / 2;
  const action = (/** @type {Driver} */ driver) => {
    const attributes = { id: `driver-${drivers.indexOf(driver)}`, title: "Open these users in Explore" };
    // The range ends on the last start date, so that Explore counts the very users of the row.
    const scope = { by: "", range: "", from, to, where: filterInRange(state) };
    return link(attributes, { ...toTab("explore", { set: driver.set, of }), ...scope }, capital(driver.action));
  };
  const interval = (/** @type {Driver} */ { adjusted, adjusted_low: low, adjusted_high: high, verdict }) => {
    const paint = verdict !== "real" ? "var(--grey)" : Number(adjusted) > 0 ? "var(--green)" : "var(--red)";
    const style = variables({ low: place(low), rate: place(adjusted), high: place(high), mark: 0.5, paint });
    return verdict !== "too_few" && h("span", { class: "interval", style });
  };
  const difference = (/** @type {Driver} */ { adjusted, adjusted_low: low, adjusted_high: high }) =>
    adjusted !== null && stacked(h("b", {}, `${signed(adjusted)} pt`), `${signed(low ?? 0)} to ${signed(high ?? 0)}`);
  const rates = (/** @type {Driver} */ driver) =>
    stacked(percent(driver.rate_with), `against ${percent(driver.rate_without)}`);
  const users = (/** @type {Driver} */ driver) => {
    const parameters = { set: driver.set, of, where, from, to, total: "true" };
    const listing = { parameters, row: { ...driver, value: null }, variant: [driver.set, `of ${of}`] };
    return stacked(countButtons(state, `driver-${drivers.indexOf(driver)}`, listing), ...badges(driver));
  };
  /** @type {Column<Driver>[]} */
  const columns = [
    { head: "Action", cell: action, order: ({ name }) => name },
    { head: "Verdict", cell: verdictOf, isWords: true },
    { head: "Among equally active users", cell: difference, order: ({ adjusted }) => adjusted },
    { head: "", cell: interval },
    { head: "Reached the goal", cell: rates, order: ({ rate_with }) => rate_with },
    { head: "Users", cell: users, order: ({ users }) => users },
  ];
  return table("drivers", columns, drivers);
}

/** @param {Driver} driver */
const verdictOf = ({ verdict, conclusion }) =>
  h(verdict === "real" ? "b" : "span", { class: "verdict" }, capital(conclusion));

export const drivers = { form, answer };
