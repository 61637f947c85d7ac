/** @import { Option } from "../controls.js" */
/** @import { Names, Term, Tree } from "../types.js" */
/** @import { Slot } from "./builder.js" */
import { adder, menu } from "../controls.js";
import { h } from "../dom.js";
import { slotOf, traitMenus } from "./builder.js";
import { anyOf, named, parse, partsOf, quoted, spell } from "./sets.js";
import { isTrait } from "./vocabulary.js";

// A funnel's step, and a cohort's start or return, is something that a user does on a day. "Did not" and days of its own
// have no place in it: nearly everyone does not buy on some day, and is active seven days after some day.

/** @typedef {Record<string, Option[]>} Deeds Sets by their heading in a menu. */

/** @type {Option} */
export const NEW = ["new", "were new"];
/** @type {Option} */
export const ACTIVE = ["active", "were active"];

/**
 * @param {Names} names
 * @returns {Deeds}
 */
export const deeds = ({ events, amounts }) => ({
  Events: events.map((name) => [quoted(name), `did ${name}`]),
  Amounts: amounts.map((name) => [quoted(name), `had ${name}`]),
});

/**
 * @param {Names} names
 * @returns {Deeds}
 */
export const firstDeeds = ({ events }) => ({
  "For the first time": events.map((name) => [`first(${quoted(name)})`, `first did ${name}`]),
});

/**
 * A step's alternatives, as text, and the traits that go with them.
 * @param {string} set
 * @param {Names} names
 */
function read(set, names) {
  const tree = parse(set);
  if (!tree) return undefined;
  /** @type {(part: { not: boolean, tree: Tree }) => Term[]} */
  const traitOf = ({ not, tree }) => (!not && tree.kind === "name" && isTrait(tree, names) ? [tree] : []);
  const parts = partsOf(tree).filter((part) => traitOf(part).length === 0);
  /** @type {Tree | undefined} */
  const deed = parts.length > 1 ? { kind: "and", parts } : parts[0]?.tree;
  if (!deed || parts[0]?.not) return undefined;
  return { any: (deed.kind === "or" ? deed.parts : [deed]).map(spell), having: partsOf(tree).flatMap(traitOf) };
}

/**
 * @param {Names} names
 * @param {Slot} slot
 * @param {Deeds} offered
 */
export function stepBuilder(names, slot, offered) {
  const { id, set, change, extra } = slot;
  const step = read(set, names);
  const all = Object.values(offered).flatMap((options) => options.map(([value]) => value));
  if (!step?.any.every((deed) => all.includes(deed))) return slotOf(slot, undefined);
  const { any, having } = step;
  /** @type {(any: string[], having: Term[]) => void} */
  const commit = (any, having) => {
    const deed = anyOf([...new Set(any)].flatMap((text) => parse(text) ?? []));
    const parts = [...partsOf(deed), ...having.map((term) => ({ not: false, tree: named(term) }))];
    change(spell(having.length > 0 ? { kind: "and", parts } : deed));
  };
  const lists = any.flatMap((deed, at) => {
    /** @type {Deeds} */
    const options = any.length > 1 ? { "": [["", "(remove)"]], ...offered } : offered;
    const pick = (/** @type {string} */ next) => commit(next ? any.with(at, next) : any.toSpliced(at, 1), having);
    const attributes = { id: `${id}-name-${at}`, class: "name", "aria-label": "What" };
    return [at > 0 && h("span", {}, "or"), menu(attributes, options, deed, pick)];
  });
  const or = adder(`${id}-or`, "+ Or", offered, (deed) => commit([...any, deed], having));
  const narrowing = traitMenus(names, id, having, (having) => commit(any, having));
  return slotOf(slot, [h("div", { class: "line" }, ...lists, or, ...narrowing, extra)]);
}
