/** @import { Option } from "../controls.js" */
/** @import { Child } from "../dom.js" */
/** @import { Asking, Clause, Condition, Days, Names, Term } from "../types.js" */
import { adder, menu } from "../controls.js";
import { h } from "../dom.js";
import { clausesOf, textOf, withValuesJoined } from "./sets.js";
import { field, numberField, timing } from "./timing.js";
import { isTrait, kindOf, offers, optionsOf, termOf, traits, VERBS, valuesOf } from "./vocabulary.js";

/**
 * @typedef {object} Slot A place in a question that holds a set.
 * @property {string} id
 * @property {string} label
 * @property {string} set
 * @property {(set: string) => void} change
 * @property {string} [whenEmpty] What it means for there to be no set, if that is allowed.
 * @property {boolean} [isFilter] Its dimensions and segments are read on the days of the activity.
 * @property {Days} [days] Those that a condition starts with, where "in this range" would make no sense.
 * @property {Child} [extra]
 */

/**
 * A slot's label, its menus and its text. Menus and text are both drawn from the set, so they cannot disagree.
 * @param {Slot} slot
 * @param {Child[] | undefined} lines Nothing if menus cannot show the set.
 */
export function slotOf({ id, label, set, change, whenEmpty, extra }, lines) {
  const typing = { spellcheck: false, autocapitalize: "off", autocomplete: "off", required: !whenEmpty };
  const attributes = {
    id: `${id}-text`,
    class: "text",
    "aria-label": `${label}, as text`,
    placeholder: "or type a set",
  };
  const note = () => h("div", { class: "line muted" }, "The menus cannot show this set. Edit it as text.", extra);
  return h(
    "div",
    { id, class: "slot", role: "group", "aria-labelledby": `${id}-label` },
    h("h3", { id: `${id}-label` }, label),
    h("div", { class: "lines" }, ...(lines ?? [note()])),
    field({ ...attributes, ...typing, value: set }, (typed) => change(typed.trim())),
  );
}

/**
 * A slot for any set: a line for each condition.
 * @param {Asking} state
 * @param {Slot} slot
 */
export function builder(state, slot) {
  const { id, set, change, whenEmpty, days, extra } = slot;
  const clauses = clausesOf(set);
  if (!clauses) return slotOf(slot, undefined);
  const commit = (/** @type {Clause[]} */ all) => change(textOf(withValuesJoined(all)));
  const lines = clauses.flatMap((_, at) => clauseLines(state, slot, { clauses, at, commit }));
  const add = (/** @type {string} */ name) => {
    const term = termOf(
      state.names,
      name,
      clauses.flatMap(({ any }) => any),
    );
    commit([...clauses, { not: false, any: [{ ...term, days, having: [] }] }]);
  };
  const isEmpty = clauses.length === 0;
  const more = adder(`${id}-add`, isEmpty ? "+ Condition" : "+ And", offers(state.names), add);
  const last = h("div", { id: `${id}-end`, class: "line" }, isEmpty && h("span", {}, whenEmpty), more, extra);
  return slotOf(slot, [...lines, last]);
}

/**
 * @param {string} id
 * @param {string} label
 * @param {() => void} click
 */
export const remover = (id, label, click) =>
  h("button", { id, class: "remove", "aria-label": label, title: label, onClick: click }, "×");

/**
 * A line for each of a clause's conditions.
 * @param {Asking} state
 * @param {Slot} slot
 * @param {{ clauses: Clause[], at: number, commit: (clauses: Clause[]) => void }} place
 */
function clauseLines(state, slot, { clauses, at, commit }) {
  const { not, any } = clauses[at] ?? { not: false, any: [] };
  const change = (/** @type {Partial<Clause>} */ part) =>
    commit(clauses.with(at, { not, any, ...part }).filter(({ any }) => any.length > 0));
  return any.map((condition, nth) => {
    const own = `${slot.id}-${at}-${nth}`;
    const [did = "", didNot = ""] = VERBS[kindOf(condition, state.names)];
    /** @type {Option[]} */
    const verbs = [
      ["did", did],
      ["not", didNot],
    ];
    const turn = (/** @type {string} */ verb) => change({ not: verb === "not" });
    const verb = menu({ id: `${own}-verb`, "aria-label": "Did or did not" }, { "": verbs }, not ? "not" : "did", turn);
    const joint = nth > 0 ? (not ? "nor" : "or") : at > 0 && "and";
    const or = (/** @type {string} */ name) =>
      change({ any: [...any, { ...termOf(state.names, name, any), days: slot.days, having: [] }] });
    const mayGo = !!slot.whenEmpty || clauses.length > 1 || any.length > 1;
    const isUndated = slot.days || (slot.isFilter && isTrait(condition, state.names));
    const plain = isUndated ? "at the time" : "in this range";
    return h(
      "div",
      { id: own, class: nth > 0 ? "line other" : "line" },
      joint && h("b", { class: "joint" }, joint),
      nth === 0 ? verb : h("span", {}, did),
      ...conditionMenus(state, own, { condition, plain }, (next) => change({ any: any.with(nth, next) })),
      nth === any.length - 1 && adder(`${own}-or`, not ? "+ Nor" : "+ Or", offers(state.names), or),
      mayGo && remover(`${own}-remove`, "Remove this condition", () => change({ any: any.toSpliced(nth, 1) })),
    );
  });
}

/**
 * @param {Asking} state
 * @param {string} id
 * @param {{ condition: Condition, plain: string }} line
 * @param {(condition: Condition) => void} change
 * @returns {Child[]}
 */
function conditionMenus(state, id, { condition, plain }, change) {
  const { names } = state;
  const { name, call, days, having } = condition;
  // A threshold in days is no threshold for an amount, nor the other way round.
  const rename = (/** @type {string} */ name) => {
    const term = termOf(names, name);
    const isAlike = !call && isSummed(term, names) === isSummed(condition, names);
    change({ ...term, days: days && { ...days, atLeast: isAlike ? days.atLeast : undefined }, having });
  };
  const retime = (/** @type {Days | undefined} */ next) => {
    const isCounted = call === "count" && next?.atLeast !== undefined;
    const fitted = next && !isSummed(condition, names) ? withinLength(next) : next;
    change({ ...condition, call: call === "count" && !isCounted ? undefined : call, days: fitted });
  };
  // On one day, "with" would say no more than "and".
  const mayNarrow = days && !isSummed(condition, names);
  return [
    menu({ id: `${id}-name`, class: "name", "aria-label": "What" }, offers(names), name, rename),
    call === "first" && h("span", {}, "for the first time"),
    ...valueMenus(names, id, condition, (values) => change({ ...condition, values })),
    ...timing(state, id, { days, plain }, retime),
    days && threshold(names, id, { ...condition, days }, change),
    ...(mayNarrow || having.length > 0
      ? traitMenus(names, id, having, (having) => change({ ...condition, having }))
      : []),
  ];
}

/**
 * Whether a threshold on the term is a sum, and not a number of days.
 * @param {Term} term
 * @param {Names} names
 */
const isSummed = (term, names) => term.call === "count" || (!term.call && kindOf(term, names) === "amount");

/** @param {Days} days */
const lengthOf = ({ from, to }) => (typeof to === "number" ? to - Number(from) + 1 : undefined);

/**
 * @param {Days} days
 * @returns {Days}
 */
function withinLength(days) {
  const atLeast = Math.min(days.atLeast ?? 1, lengthOf(days) ?? Infinity);
  return { ...days, atLeast: atLeast > 1 ? atLeast : undefined };
}

/**
 * How often or how much: on so many days, so many times, or a sum.
 * @param {Names} names
 * @param {string} id
 * @param {Condition & { days: Days }} condition
 * @param {(condition: Condition) => void} change
 */
function threshold(names, id, condition, change) {
  const { days, call, having } = condition;
  const phrase = (/** @type {Child[]} */ ...words) => h("span", { id: `${id}-frequency`, class: "phrase" }, ...words);
  const isCounted = call === "count";
  if (isSummed(condition, names) && !isCounted) {
    const limits = { type: "number", min: "0", step: "any", placeholder: "any" };
    const attributes = { id: `${id}-often`, "aria-label": "At least this much", value: String(days.atLeast ?? "") };
    const commit = (/** @type {string} */ typed) =>
      change({ ...condition, days: { ...days, atLeast: Number(typed) || undefined } });
    return phrase("adding up to at least", field({ ...attributes, ...limits }, commit));
  }
  const isCountable = kindOf(condition, names) === "event" && names.has_counts && call !== "first" && !having[0];
  if (days.from === days.to && !isCountable && !isCounted) return undefined;
  /** @type {(atLeast: number, isCounted: boolean) => void} */
  const set = (atLeast, isCounted) => {
    const next = { ...days, atLeast };
    const other = call === "count" ? undefined : call;
    change({ ...condition, call: isCounted ? "count" : other, days: isCounted ? next : withinLength(next) });
  };
  const value = days.atLeast ?? 1;
  const number = { id: `${id}-often`, label: "At least this often", value, max: isCounted ? 1e9 : lengthOf(days) };
  const pick = (/** @type {string} */ unit) => set(value, unit === "times");
  const units = { "": optionsOf(["days", "times"]) };
  const unit = menu({ id: `${id}-unit`, "aria-label": "Days or times" }, units, isCounted ? "times" : "days", pick);
  const often = numberField(number, (atLeast) => set(atLeast, isCounted));
  return phrase(isCounted ? "at least" : "on at least", often, isCountable || isCounted ? unit : "of them");
}

/**
 * The dimensions' values and segments that held on the same day, and a list that adds one.
 * @param {Names} names
 * @param {string} id
 * @param {Term[]} having
 * @param {(having: Term[]) => void} change
 * @returns {Child[]}
 */
export function traitMenus(names, id, having, change) {
  const commit = (/** @type {Term[]} */ terms) => {
    const clauses = terms.map((term) => ({ not: false, any: [{ ...term, having: [] }] }));
    change(withValuesJoined(clauses).flatMap(({ any }) => any));
  };
  const others = having.map((other, at) => {
    const own = `${id}-with-${at}`;
    const swap = (/** @type {string} */ name) => commit(having.with(at, termOf(names, name, having)));
    return h(
      "span",
      { id: own, class: "phrase" },
      "with",
      menu({ id: `${own}-name`, class: "name", "aria-label": "With" }, traits(names), other.name, swap),
      ...valueMenus(names, own, other, (values) => commit(having.with(at, { ...other, values }))),
      remover(`${own}-remove`, `Remove ${other.name}`, () => commit(having.toSpliced(at, 1))),
    );
  });
  const add = (/** @type {string} */ name) => commit([...having, termOf(names, name, having)]);
  const hasTraits = Object.values(traits(names)).flat().length > 0;
  return [...others, hasTraits && adder(`${id}-with`, "+ With", traits(names), add)];
}

/**
 * A list for each of a dimension's values, and one that adds another.
 * @param {Names} names
 * @param {string} id
 * @param {Term} term
 * @param {(values: string[]) => void} change
 */
function valueMenus(names, id, { name, values }, change) {
  const all = valuesOf(names, name);
  const lists = values.map((value, at) => {
    const options = optionsOf(all.filter((other) => other === value || !values.includes(other)));
    if (values.length > 1) options.unshift(["", "(remove)"]);
    const pick = (/** @type {string} */ next) => change(next ? values.with(at, next) : values.toSpliced(at, 1));
    const attributes = { id: `${id}-value-${at}`, class: "name", "aria-label": `Value of ${name}` };
    return [at > 0 && h("span", {}, "or"), menu(attributes, { "": options }, value, pick)];
  });
  const rest = optionsOf(all.filter((value) => !values.includes(value)));
  const add = (/** @type {string} */ value) => change([...values, value]);
  return [...lists.flat(), rest.length > 0 && adder(`${id}-value`, "+ Value", { Values: rest }, add)];
}
