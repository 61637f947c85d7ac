/** @import { Asking, Step } from "../types.js" */
import { badges, card } from "../card.js";
import { allChosen, choose, chosen } from "../choices.js";
import { h, paintOf, variables } from "../dom.js";
import { count, counted, percent } from "../format.js";
import { groupName, groupOf, MOST_LINES, moreGroupsNote } from "../groups.js";
import { adder, builder, offers, remover } from "./builder.js";
import { ask, command, scopeOf } from "./question.js";
import { quoted } from "./sets.js";
import { numberField } from "./timing.js";
import { inWords } from "./words.js";

const COLUMNS = "step set value users base rate status partial caveat".split(" ");
const USUAL_DAYS = 7;

/** @param {Asking} state */
function questionOf(state) {
  const events = state.names.events.slice(0, 3).map(quoted);
  const usual = ["new", ...(events.length > 0 ? events : ["active and not new"])];
  const given = allChosen("step").filter(Boolean);
  const steps = given.length > 0 ? given : usual;
  const within = /^\d{1,4}$/.test(chosen("within")) ? Number(chosen("within")) : USUAL_DAYS;
  // Users who have not yet had their days would pass for ones who gave up.
  const scope = scopeOf(state, steps, within);
  return { steps, within, ...scope, parameters: { step: steps, within: String(within), ...scope.parameters } };
}

/** @param {Asking} state */
function form(state) {
  const { steps, within, parameters } = questionOf(state);
  const slots = steps.map((set, at) => {
    const id = `step-${at + 1}`;
    const raise = () => choose({ step: steps.toSpliced(at, 1).toSpliced(at - 1, 0, set) });
    const extra = h(
      "span",
      { class: "phrase" },
      at > 0 && h("button", { id: `${id}-raise`, class: "add", onClick: raise }, "Move up"),
      steps.length > 2 &&
        remover(`${id}-drop`, `Remove step ${at + 1}`, () => choose({ step: steps.toSpliced(at, 1) })),
    );
    const change = (/** @type {string} */ next) => choose({ step: steps.with(at, next) });
    return builder(
      { ...state, isStep: true },
      { id, label: `${at + 1}. ${at ? "Then" : "Users who"}`, set, change, extra },
    );
  });
  const add = (/** @type {string} */ name) => choose({ step: [...steps, quoted(name)] });
  const { Activity, Events, Segments } = offers(state.names);
  const days = { id: "within", label: "Days to finish in", value: within, min: 0 };
  const limit = h(
    "div",
    { class: "line" },
    numberField(days, (days) => choose({ within: String(days) })),
    h("span", {}, `${within === 1 ? "day" : "days"} of the first step`),
  );
  return h(
    "section",
    { id: "steps", class: "card", "aria-label": "Steps" },
    ...slots,
    h("div", { id: "next-step", class: "slot" }, adder("add-step", "+ Step", { Activity, Events, Segments }, add)),
    h("div", { id: "limit", class: "slot" }, h("h3", {}, "All within"), limit),
    command(state, "funnel", parameters),
  );
}

/**
 * @param {Asking} state
 * @param {AbortSignal} signal
 */
async function answer(state, signal) {
  const question = questionOf(state);
  const { steps, within } = question;
  question.check();
  /** @type {Step[]} */
  const rows = await ask(state, "funnel", question.parameters, signal);
  const groups = rows
    .filter(({ step, users }) => step === 1 && (users > 0 || !state.by))
    .map(({ value, users: started }, rank) => {
      const look = state.by ? groupOf(state, value ?? "", rank) : { name: "", colour: "--blue" };
      return { ...look, started, rows: rows.filter((row) => row.value === value) };
    });
  const [first, last] = [rows[0], rows.at(-1)];
  const overall = first && last && first.users > 0 && !state.by && percent(last.users / first.users);
  const heading = {
    id: "funnel",
    title: overall ? `${overall} finish all ${steps.length} steps` : "Who finishes each step",
    about: `Users who started during ${question.dates} and had ${counted(within, "day")} to finish. Steps on one day count in any order.`,
    variant: [...steps, `within ${within}`],
  };
  const stage = (/** @type {string} */ set, /** @type {number} */ at) => {
    const bars = groups.slice(0, MOST_LINES).map((group) => stepBar(group, group.rows[at]));
    return h("li", {}, h("h3", {}, inWords(set, state.names)), ...bars);
  };
  const content = () => [h("ol", { class: "funnel" }, ...steps.map(stage)), moreGroupsNote(groups)];
  return [card(state, heading, { columns: COLUMNS, rows }, content)];
}

/**
 * Those who reached a step as a solid bar, and those who were lost on the way to it as a pale one.
 * @param {{ name: string, colour: string, started: number }} group
 * @param {Step | undefined} row
 */
function stepBar(group, row) {
  if (!row) return undefined;
  const { users, base, rate, step } = row;
  const share = (/** @type {number} */ some) => (group.started ? some / group.started : 0);
  const shares = { share: share(users), before: share(step > 1 ? (base ?? 0) : users), paint: paintOf(group.colour) };
  const loss = step > 1 && base ? `${percent(rate)} of the step before; ${count(base - users)} dropped out` : "";
  return h(
    "div",
    { class: group.name ? "stage grouped" : "stage" },
    group.name && groupName(group),
    h("span", { class: "meter", style: variables(shares) }),
    h("b", {}, group.started ? percent(share(users)) : "–"),
    h("span", { class: "reached" }, count(users)),
    h("span", { class: "muted" }, loss, ...badges(row)),
  );
}

export const funnel = { form, answer };
