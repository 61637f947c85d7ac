/** @import { Figure, Group, State } from "./types.js" */
import { nthColour } from "./chart/paint.js";
import { h, swatch } from "./dom.js";
import { lastValue } from "./explore/sets.js";
import { count } from "./format.js";

/** More lines than these cannot be told apart. Tables and files hold the rest. */
export const MOST_LINES = 8;

/**
 * One value of the breakdown. It keeps its colour from view to view, where the palette is large enough.
 * @param {State} state
 * @param {string} value Empty for users who have none.
 * @param {number} rank
 * @returns {Omit<Group, "segment">}
 */
export function groupOf({ names, by }, value, rank) {
  const values = names?.dimensions.find(({ name }) => name === by)?.values ?? [];
  const place = values.length <= MOST_LINES && values.includes(value) ? values.indexOf(value) : rank;
  return value ? { name: value, colour: nthColour(place) } : { name: `No ${by}`, colour: "--grey" };
}

/**
 * The groups that have users in these figures, the largest first and the users with no value last.
 * @param {State} state
 * @param {Figure[]} figures
 * @returns {Group[]}
 */
export function groupsOf(state, figures) {
  /** @type {Map<string | null, number>} */
  const sizes = new Map();
  for (const { segment, users, base } of figures) sizes.set(segment, (sizes.get(segment) ?? 0) + (base ?? users));
  const found = [...sizes].flatMap(([segment, size]) => (size > 0 ? { segment, size, value: lastValue(segment) } : []));
  found.sort((a, b) => Number(!a.value) - Number(!b.value) || b.size - a.size);
  return found.map(({ segment, value }, rank) => ({ segment, ...groupOf(state, value, rank) }));
}

/** @param {Omit<Group, "segment">} group */
export const groupName = ({ name, colour }) => h("span", {}, swatch(colour), name);

/**
 * A table's first column.
 * @param {string} by
 */
export const groupColumn = (by) => ({
  head: by,
  cell: groupName,
  order: (/** @type {{ name: string }} */ { name }) => name,
});

/** @param {unknown[]} groups */
export const moreGroupsNote = ({ length }) =>
  length > MOST_LINES &&
  h("p", { class: "note" }, `The ${MOST_LINES} largest of ${count(length)} groups are drawn. The CSV file has all.`);
