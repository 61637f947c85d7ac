/** @import { Names, State, Tree } from "../types.js" */
import { isoDate } from "../dates.js";
import { allOf, parse, partsOf, spell } from "./sets.js";
import { isTrait } from "./vocabulary.js";

// On the page, a line with no days of its own means "in this range". In the set language it means "on the date", so
// that `active and not purchase` over a week would hold a buyer who came on another day too. This file writes the
// range's dates into such lines.
//
// One line keeps no dates: the subject's first activity, here called its anchor. A total over the range's dates already
// finds its users, and offsets in other lines then count from each user's own date.

/** @typedef {Pick<State, "from" | "to" | "names">} Range */

/**
 * Whether a set has no days anywhere in it.
 * @param {Tree} tree
 * @returns {boolean}
 */
function isPlain(tree) {
  if (tree.kind === "and") return tree.parts.every((part) => isPlain(part.tree));
  return tree.kind === "or" ? tree.parts.every(isPlain) : tree.kind === "name";
}

/**
 * Whether all of a set's users did something on the date.
 * @param {Tree} tree
 * @param {Names | undefined} names
 * @returns {boolean}
 */
function isActivity(tree, names) {
  if (tree.kind === "and") return tree.parts.some((part) => !part.not && isActivity(part.tree, names));
  if (tree.kind === "or") return tree.parts.every((part) => isActivity(part, names));
  return tree.kind === "name" && tree.name.toLowerCase() !== "seen" && !isTrait(tree, names);
}

/**
 * @param {Range} range
 * @param {Tree} of
 * @returns {Tree}
 */
const during = ({ from, to }, of) => ({ kind: "days", of, days: { from: isoDate(from), to: isoDate(to) } });

/**
 * Gives the range to each plain line of a set.
 * @param {Range} range
 * @param {Tree} set
 * @param {(trait: Tree, isDenied: boolean) => Tree} ofTrait What becomes of a dimension's value or a segment.
 * @param {Tree} [anchor] It is left as it is.
 * @returns {Tree}
 */
function dated(range, set, ofTrait, anchor) {
  /** @type {(tree: Tree, isDenied: boolean) => Tree} */
  const line = (tree, isDenied) => {
    if (tree === anchor || tree.kind === "days") return tree;
    if (tree.kind === "or") return { kind: "or", parts: tree.parts.map((part) => line(part, isDenied)) };
    if (tree.kind === "name" && isTrait(tree, range.names)) return ofTrait(tree, isDenied);
    if (tree.kind === "name") return isActivity(tree, range.names) ? during(range, tree) : tree;
    // What is bracketed together happened on one day.
    if (tree !== set && isPlain(tree)) return during(range, tree);
    return { kind: "and", parts: tree.parts.map(({ not, tree }) => ({ not, tree: line(tree, not !== isDenied) })) };
  };
  return line(set, false);
}

/**
 * The filter as the server is asked it. The server reads its dimensions and segments on the days of the activity.
 * @param {Range & Pick<State, "filter">} state
 */
export function filterInRange(state) {
  const tree = parse(state.filter);
  return tree ? spell(dated(state, tree, (trait) => trait)) : state.filter;
}

/**
 * A question about the whole range. One with no anchor has nothing to total, and is asked of the range's last date.
 * @param {Range} range
 * @param {string} set
 * @param {string} of Empty if there is none.
 */
export function questionInRange(range, set, of) {
  const [measured, base] = [parse(set), of ? parse(of) : undefined];
  const subject = of ? base : measured;
  // The server can say what is wrong with a set that cannot be read here.
  if (!subject) return { set, of, isTotal: true };
  const anchor = partsOf(subject).find(({ not, tree }) => !not && isActivity(tree, range.names))?.tree;
  /** @type {(trait: Tree, isDenied: boolean) => Tree} */
  const ofTrait = (trait, isDenied) => {
    if (!anchor) return during(range, trait);
    // Those who do not have a value are exactly the others: they had it on none of their dates.
    return isDenied ? during(range, allOf([anchor, trait])) : trait;
  };
  const text = (/** @type {Tree | undefined} */ tree) => tree && spell(dated(range, tree, ofTrait, anchor));
  return { set: text(measured) ?? set, of: text(base) ?? of, isTotal: anchor !== undefined };
}
