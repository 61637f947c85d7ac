/** @import { Asking } from "../types.js" */
import { choose, chosen } from "../choices.js";
import { cohortCard, cohortQuestion, cohortSlot, periodRow } from "./cohort-question.js";
import { formOf, terminal } from "./question.js";
import { ACTIVE, deeds, stepBuilder } from "./step.js";

const returnOf = () => chosen("return") || "active";

/** @param {Asking} state */
const questionOf = (state) => cohortQuestion(state, { return: returnOf() });

/** @param {Asking} state */
function form(state) {
  const [{ names }, question] = [state, questionOf(state)];
  const change = (/** @type {string} */ set) => choose({ return: set });
  const slot = { id: "return", label: "Return when they", set: returnOf(), change };
  return formOf(
    "cohort-question",
    "Retention",
    cohortSlot(state, question),
    stepBuilder(names, slot, { Activity: [ACTIVE], ...deeds(names) }),
    periodRow(question),
    terminal(state, "report", question),
  );
}

/**
 * @param {Asking} state
 * @param {AbortSignal} signal
 */
async function* answer(state, signal) {
  const question = questionOf(state);
  const { period, cohort } = question;
  const variant = [cohort, `return ${question.return}`, period];
  const curves = await cohortCard(
    state,
    { id: "curves", title: "Retention", variant, measure: "rate" },
    question,
    signal,
  );
  yield [curves()];
}

export const retention = { form, answer };
