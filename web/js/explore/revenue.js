/** @import { Asking } from "../types.js" */
import { card } from "../card.js";
import { choose, chosenAmong } from "../choices.js";
import { menu } from "../controls.js";
import { h } from "../dom.js";
import { code, notice } from "../notices.js";
import { withChanges } from "../overview/changes.js";
import { customName } from "../overview/figures.js";
import { cohortCard, cohortQuestion, cohortSlot, periodRow } from "./cohort-question.js";
import { answerSheet, dailyCard, groupsIn } from "./daily.js";
import { totals } from "./query.js";
import { ask, formOf, line, rangeQuery, row, scopeOf, terminal } from "./question.js";
import { quoted } from "./sets.js";
import { optionsOf } from "./vocabulary.js";

/** @param {Asking} state */
function questionOf(state) {
  const amount = chosenAmong("amount", state.names.amounts, "revenue");
  const sum = quoted(amount);
  return { amount, sum, cohorts: cohortQuestion(state, { sum }) };
}

/** @param {Asking} state */
function form(state) {
  const { amount, cohorts } = questionOf(state);
  if (!amount) return undefined;
  const attributes = { id: "amount", class: "name", "aria-label": "Amount" };
  const amounts = menu(attributes, { "": optionsOf(state.names.amounts) }, amount, (amount) => choose({ amount }));
  return formOf(
    "revenue-question",
    "Revenue",
    row("summed", "Add up", line(amounts)),
    cohortSlot(state, cohorts),
    periodRow(cohorts),
    terminal(state, "report", cohorts),
  );
}

/**
 * An amount's total for the range and for each day, and what each cohort has brought so far.
 * @param {Asking} state
 * @param {AbortSignal} signal
 */
async function* answer(state, signal) {
  const { amount, sum, cohorts } = questionOf(state);
  if (!amount) {
    const advice = ["Import a log with ", code("--amount"), ", or add ", code("[amounts]"), " to the job file."];
    yield [notice("This job has no amounts", h("p", {}, ...advice))];
    return;
  }
  const [name, variant, measure] = [customName(amount), [amount], /** @type {const} */ ("sum")];
  const parameters = rangeQuery(state, { set: sum, sum });
  const { sentence, warnings, rows } = await ask(state, "query", parameters, signal);
  const eachDay = { set: sum, sum, ...scopeOf(state, []) };
  const groups = groupsIn(state, rows, name);
  const daily = { parameters: eachDay, answer: await ask(state, "query", eachDay, signal), measure, groups };
  const lifetime = {
    id: "lifetime",
    title: "Lifetime value",
    variant: [amount, cohorts.cohort, cohorts.period],
    measure: /** @type {const} */ ("lifetime_value"),
  };
  const lifetimeCard = await cohortCard(state, lifetime, cohorts, signal);
  const heading = { id: "answer", title: `${name} in this range`, about: sentence, warnings, variant };
  const sheet = answerSheet(groups.length > 0 ? rows : []);
  yield* withChanges(state, signal, (all) => {
    const changes = all.filter(({ metric }) => metric === amount);
    return [
      card(state, heading, sheet, () => [totals(state, groups, { parameters, measure, name, variant })]),
      dailyCard({ ...state, changes }, { id: "daily", title: "Day by day", variant }, daily),
      lifetimeCard(),
    ];
  });
}

export const revenue = { form, answer };
