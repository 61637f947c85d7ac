/** @import { Option } from "../controls.js" */
/** @import { Asking, Described, Names, Step } from "../types.js" */
/** @import { Listing } from "./ids.js" */
import { badges, card } from "../card.js";
import { allChosen, choose, chosen } from "../choices.js";
import { adder } from "../controls.js";
import { h, paintOf, variables } from "../dom.js";
import { capital, count, percent } from "../format.js";
import { groupName, groupOf, MOST_LINES, moreGroupsNote } from "../groups.js";
import { remover } from "./builder.js";
import { idsButton } from "./ids.js";
import { ask, formOf, line, row, scopeOf, terminal } from "./question.js";
import { quoted } from "./sets.js";
import { ACTIVE, deeds, firstDeeds, NEW, stepBuilder } from "./step.js";
import { numberField } from "./timing.js";
import { usualPath } from "./vocabulary.js";

const COLUMNS = "step set value users base rate status partial assumed caveat".split(" ");
const USUAL_DAYS = 7;
/** @type {Option} */
const CAME_BACK = ["active and not new", "were active after their first day"];

/** @param {Asking} state */
function questionOf(state) {
  const events = usualPath(state.names).map(quoted);
  const usual = ["new", ...(events.length > 0 ? events : [CAME_BACK[0]])];
  const given = allChosen("step").filter(Boolean);
  const steps = given.length > 0 ? given : usual;
  const within = /^\d{1,4}$/.test(chosen("within")) ? Number(chosen("within")) : USUAL_DAYS;
  return { steps, within, parameters: { step: steps, within: String(within), ...scopeOf(state, steps, within) } };
}

/** @param {string | undefined} step */
const startsWithNew = (step) => /^new( and |$)/.test(step ?? "");

/**
 * What a step can be. Everyone is active on the day of the step before, so only the first can be that.
 * @param {Names} names
 * @param {string[]} steps
 * @param {number} at
 */
function offered(names, steps, at) {
  const activity = at === 0 ? [NEW, ACTIVE] : startsWithNew(steps[0]) ? [CAME_BACK] : [];
  return { Activity: activity, ...deeds(names), ...firstDeeds(names) };
}

/**
 * A step as its menu names it, if one does.
 * @param {Names} names
 * @param {string} step
 */
function captionOf(names, step) {
  const options = [NEW, ACTIVE, CAME_BACK, ...Object.values({ ...deeds(names), ...firstDeeds(names) }).flat()];
  const caption = options.find(([set]) => set === step)?.[1];
  return caption ? capital(caption) : step;
}

/** @param {Asking} state */
function form(state) {
  const { names } = state;
  const { steps, within, parameters } = questionOf(state);
  const slots = steps.map((set, at) => {
    const id = `step-${at + 1}`;
    const raise = () => choose({ step: steps.toSpliced(at, 1).toSpliced(at - 1, 0, set) });
    const mayRise = at > 1 || (at === 1 && !startsWithNew(steps[0]) && steps[0] !== ACTIVE[0]);
    const extra = h(
      "span",
      { class: "phrase" },
      mayRise && h("button", { id: `${id}-raise`, class: "add", onClick: raise }, "Move up"),
      steps.length > 2 &&
        remover(`${id}-drop`, `Remove step ${at + 1}`, () => choose({ step: steps.toSpliced(at, 1) })),
    );
    const change = (/** @type {string} */ next) => choose({ step: steps.with(at, next) });
    const slot = { id, label: `${at + 1}. ${at ? "Then" : "Users who"}`, set, change, extra };
    return stepBuilder(names, slot, offered(names, steps, at));
  });
  const add = (/** @type {string} */ step) => choose({ step: [...steps, step] });
  const days = { id: "within", label: "Days to finish in", value: within, min: 0 };
  const limit = line(
    numberField(days, (days) => choose({ within: String(days) })),
    h("span", {}, `${within === 1 ? "day" : "days"} of the first step`),
  );
  return formOf(
    "steps",
    "Steps",
    ...slots,
    h("div", { id: "next-step", class: "slot" }, adder("add-step", "+ Step", offered(names, steps, steps.length), add)),
    row("limit", "All within", limit),
    terminal(state, "funnel", parameters),
  );
}

/**
 * @param {Asking} state
 * @param {AbortSignal} signal
 */
async function* answer(state, signal) {
  const { steps, within, parameters } = questionOf(state);
  /** @type {Described<Step>} */
  const { sentence, warnings, rows } = await ask(state, "funnel", parameters, signal);
  const groups = rows
    .filter(({ step, users }) => step === 1 && (users > 0 || !state.by))
    .map(({ value, users: started }, rank) => {
      const look = state.by ? groupOf(state, value ?? "", rank) : { name: "", colour: "--blue" };
      return { ...look, rank, started, rows: rows.filter((row) => row.value === value) };
    });
  const [first, last] = [rows[0], rows.find(({ step }) => step === steps.length)];
  const overall = first && last && first.users > 0 && !state.by && percent(last.users / first.users);
  const variant = [...steps, `within ${within}`];
  const title = overall ? `${overall} finish all ${steps.length} steps` : "Who finishes each step";
  const stage = (/** @type {string} */ set, /** @type {number} */ at) => {
    const bars = groups.slice(0, MOST_LINES).map((group) => {
      const row = group.rows.find(({ step }) => step === at + 1);
      return row && stepBar(state, group, row, { route: "funnel", parameters, variant });
    });
    return h("li", {}, h("h3", {}, captionOf(state.names, set)), ...bars);
  };
  const content = () => [h("ol", { class: "funnel" }, ...steps.map(stage)), moreGroupsNote(groups)];
  yield [card(state, { id: "funnel", title, about: sentence, warnings, variant }, { columns: COLUMNS, rows }, content)];
}

/**
 * Those who reached a step as a solid bar, and those who were lost on the way to it as a pale one.
 * @param {Asking} state
 * @param {{ name: string, colour: string, rank: number, started: number }} group
 * @param {Step} row
 * @param {Omit<Listing, "row" | "users">} funnel
 */
function stepBar(state, group, row, funnel) {
  const { users, base, rate, step, assumed } = row;
  const share = (/** @type {number} */ some) => (group.started ? some / group.started : 0);
  const shares = { share: share(users), before: share(step > 1 ? (base ?? 0) : users), paint: paintOf(group.colour) };
  /** @type {(kind: "reached" | "dropped", reached: number, users: number, caption: string) => ReturnType<typeof h>} */
  const button = (kind, reached, users, caption) => {
    const which = { reached: String(reached), dropped: kind === "dropped" ? "true" : undefined };
    const variant = [...funnel.variant, kind === "dropped" ? `dropped after step ${reached}` : `step ${reached}`];
    const listing = { ...funnel, parameters: { ...funnel.parameters, ...which }, row, users, variant };
    return idsButton(state, `${kind}-${step}-${group.rank}`, listing, caption);
  };
  const lost = (base ?? 0) - users;
  const loss =
    step > 1 && base
      ? [`${percent(rate)} of the step before; `, button("dropped", step - 1, lost, `${count(lost)} dropped out`)]
      : [];
  const title = "These users count only if steps on one day came in this order, which is not known.";
  return h(
    "div",
    { class: group.name ? "stage grouped" : "stage" },
    group.name && groupName(group),
    h("span", { class: "meter", style: variables(shares) }),
    h("b", {}, group.started ? percent(share(users)) : "–"),
    h("span", { class: "reached" }, button("reached", step, users, count(users))),
    h(
      "span",
      { class: "muted" },
      ...loss,
      assumed > 0 && h("span", { class: "badge", title }, `${count(assumed)} in assumed order`),
      ...badges(row),
    ),
  );
}

export const funnel = { form, answer };
