/** @import { Option } from "../controls.js" */
/** @import { Asking, Names } from "../types.js" */
import { choose } from "../choices.js";
import { adder } from "../controls.js";
import { h } from "../dom.js";
import { builder } from "./builder.js";
import { both, clausesOf, quoted, textOf, withValuesJoined } from "./sets.js";

/** The rest are in the filter's own menus. */
const MOST_VALUES = 30;

/**
 * The header's way to a filter: one pick narrows every view.
 * @param {Names} names
 * @param {string} filter
 */
export function filterMenu({ dimensions, segments, events }, filter) {
  /** @type {(names: string[], set: (name: string) => string) => Option[]} */
  const options = (names, set) => names.map((name) => [set(name), name]);
  const groups = dimensions.map(({ name, values }) => {
    return [`With ${name}`, options(values.slice(0, MOST_VALUES), (value) => `${quoted(name)}=${quoted(value)}`)];
  });
  const others = {
    "In the segment": options(segments, quoted),
    "Who, in this range, did": options(events, quoted),
    "Who, in this range, did not do": options(events, (event) => `seen and not ${quoted(event)}`),
    "Who, in this range, were": options(["new"], quoted),
  };
  const add = (/** @type {string} */ set) => {
    const [old, added] = [clausesOf(filter), clausesOf(set)];
    choose({ where: old && added ? textOf(withValuesJoined([...old, ...added])) : both(filter, set) });
  };
  return adder("add-filter", "+ Filter", { ...Object.fromEntries(groups), ...others }, add);
}

/** @param {Asking} state */
export function filterForm(state) {
  const change = (/** @type {string} */ where) => choose({ where });
  const extra = h("button", { id: "clear-filter", class: "add", onClick: () => change("") }, "Clear the filter");
  const slot = { id: "where", label: "Only users who", set: state.filter, change, whenEmpty: "All users", extra };
  const attributes = { id: "filter", class: "card", "aria-label": "Filter" };
  return state.filter && h("section", attributes, builder(state, { ...slot, isFilter: true }));
}
