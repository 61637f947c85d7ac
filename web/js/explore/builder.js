/** @import { Option } from "../controls.js" */
/** @import { Child } from "../dom.js" */
/** @import { Asking, Clause, Condition, Names } from "../types.js" */
import { menu } from "../controls.js";
import { h } from "../dom.js";
import { clausesOf, textOf } from "./sets.js";
import { field, timing } from "./timing.js";
import { kindOf, STATES, VERBS } from "./words.js";

/**
 * @typedef {object} Slot A place in a question that holds a set.
 * @property {string} id
 * @property {string} label
 * @property {string} set
 * @property {(set: string) => void} change
 * @property {string} [whenEmpty] What it means for there to be no set, if that is allowed.
 * @property {Child} [extra]
 */

/**
 * Menus and text for one set. Both are drawn from the text, so they cannot disagree.
 * @param {Asking} state
 * @param {Slot} slot
 */
export function builder(state, { id, label, set, change, whenEmpty, extra }) {
  const clauses = clausesOf(set);
  const typing = { spellcheck: false, autocapitalize: "off", autocomplete: "off", required: !whenEmpty };
  const attributes = {
    id: `${id}-text`,
    class: "text",
    "aria-label": `${label}, as text`,
    placeholder: "or type a set",
  };
  const text = field({ ...attributes, ...typing, value: set }, (typed) => change(typed.trim()));
  const commit = (/** @type {Clause[]} */ all) => change(textOf(all));
  const lines = clauses?.map((_, at) => clauseLines(state, `${id}-${at}`, { clauses, at, commit }, !!whenEmpty));
  const add = (/** @type {string} */ name) => commit([...(clauses ?? []), { not: false, any: [named(state, name)] }]);
  const isEmpty = clauses?.length === 0;
  const more = adder(`${id}-add`, isEmpty ? "+ Condition" : "+ And", offers(state.names), add);
  const last = h("div", { id: `${id}-end`, class: "line" }, isEmpty && h("span", {}, whenEmpty), more, extra);
  const note = () => h("div", { class: "line muted" }, "The menus cannot show this set. Edit it as text.", extra);
  return h(
    "div",
    { id, class: "slot", role: "group", "aria-labelledby": `${id}-label` },
    h("h3", { id: `${id}-label` }, label),
    h("div", { class: "lines" }, ...(lines ? [...lines.flat(), last] : [note()])),
    text,
  );
}

/**
 * A list that adds what is picked from it.
 * @param {string} id
 * @param {string} caption
 * @param {Record<string, Option[]>} groups
 * @param {(value: string) => void} add
 */
export const adder = (id, caption, groups, add) =>
  menu({ id, class: "add", "aria-label": caption.slice(2) }, { "": [["", caption]], ...groups }, "", add);

/**
 * @param {string} id
 * @param {string} label
 * @param {() => void} click
 */
export const remover = (id, label, click) =>
  h("button", { id, class: "remove", "aria-label": label, title: label, onClick: click }, "×");

/** @param {string[]} names */
export const optionsOf = (names) => names.map((name) => /** @type {Option} */ ([name, name]));

/** @param {Names} names */
const traits = ({ segments, dimensions }) => ({
  Dimensions: optionsOf(dimensions.filter(({ values }) => values.length > 0).map(({ name }) => name)),
  Segments: optionsOf(segments),
});

/** @param {Names} names */
export const offers = (names) => ({
  Activity: /** @type {Option[]} */ (Object.entries(STATES)),
  Events: optionsOf(names.events),
  ...traits(names),
});

/**
 * @param {Asking} state
 * @param {string} name
 */
export const valuesOf = ({ names }, name) => names.dimensions.find((each) => each.name === name)?.values ?? [];

/**
 * @param {Asking} state
 * @param {string} name
 * @returns {Condition}
 */
const named = (state, name) => ({ name, values: valuesOf(state, name).slice(0, 1), having: [] });

/**
 * A line for each of a clause's conditions.
 * @param {Asking} state
 * @param {string} id
 * @param {{ clauses: Clause[], at: number, commit: (clauses: Clause[]) => void }} place
 * @param {boolean} mayBeEmpty
 */
function clauseLines(state, id, { clauses, at, commit }, mayBeEmpty) {
  const { not, any } = clauses[at] ?? { not: false, any: [] };
  const change = (/** @type {Partial<Clause>} */ part) =>
    commit(clauses.with(at, { not, any, ...part }).filter(({ any }) => any.length > 0));
  return any.map((condition, nth) => {
    const own = `${id}-${nth}`;
    const [did = "", didNot = ""] = VERBS[kindOf(condition, state.names)];
    /** @type {Option[]} */
    const verbs = [
      ["did", did],
      ["not", didNot],
    ];
    const turn = (/** @type {string} */ verb) => change({ not: verb === "not" });
    const verb = menu({ id: `${own}-verb`, "aria-label": "Did or did not" }, { "": verbs }, not ? "not" : "did", turn);
    const joint = nth > 0 ? (not ? "nor" : "or") : at > 0 && "and";
    const or = (/** @type {string} */ name) => change({ any: [...any, named(state, name)] });
    const mayGo = mayBeEmpty || clauses.length > 1 || any.length > 1;
    return h(
      "div",
      { id: own, class: nth > 0 ? "line other" : "line" },
      joint && h("b", { class: "joint" }, joint),
      nth === 0 ? verb : h("span", {}, did),
      ...conditionMenus(state, own, condition, (next) => change({ any: any.with(nth, next) })),
      nth === any.length - 1 && adder(`${own}-or`, not ? "+ Nor" : "+ Or", offers(state.names), or),
      mayGo && remover(`${own}-remove`, "Remove this condition", () => change({ any: any.toSpliced(nth, 1) })),
    );
  });
}

/**
 * @param {Asking} state
 * @param {string} id
 * @param {Condition} condition
 * @param {(condition: Condition) => void} change
 * @returns {Child[]}
 */
function conditionMenus(state, id, condition, change) {
  const { name, days, having } = condition;
  const rename = (/** @type {string} */ name) => change({ ...named(state, name), days, having });
  const others = having.map((other, at) => {
    const own = `${id}-with-${at}`;
    const set = (/** @type {typeof other} */ next) => change({ ...condition, having: having.with(at, next) });
    const swap = (/** @type {string} */ name) => set(named(state, name));
    return h(
      "span",
      { id: own, class: "phrase" },
      "with",
      menu({ id: `${own}-name`, class: "name", "aria-label": "With" }, offers(state.names), other.name, swap),
      ...valueMenus(state, own, other, (values) => set({ ...other, values })),
      remover(`${own}-remove`, `Remove ${other.name}`, () => change({ ...condition, having: having.toSpliced(at, 1) })),
    );
  });
  const narrow = (/** @type {string} */ name) => change({ ...condition, having: [...having, named(state, name)] });
  // On one day, "with" would say no more than "and".
  const mayNarrow = days && Object.values(traits(state.names)).flat().length > 0;
  return [
    menu({ id: `${id}-name`, class: "name", "aria-label": "What" }, offers(state.names), name, rename),
    ...valueMenus(state, id, condition, (values) => change({ ...condition, values })),
    ...timing(state, id, days, (days) => change({ ...condition, days })),
    ...others,
    mayNarrow && adder(`${id}-with`, "+ With", traits(state.names), narrow),
  ];
}

/**
 * A list for each of a dimension's values, and one that adds another.
 * @param {Asking} state
 * @param {string} id
 * @param {Pick<Condition, "name" | "values">} condition
 * @param {(values: string[]) => void} change
 */
function valueMenus(state, id, { name, values }, change) {
  const all = valuesOf(state, name);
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
