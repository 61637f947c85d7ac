/** @import { Option } from "../controls.js" */
/** @import { Asking, Names } from "../types.js" */
import { choose } from "../choices.js";
import { h } from "../dom.js";
import { adder, builder } from "./builder.js";
import { both, quoted } from "./sets.js";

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
    "Who, in the last 30 days, did": options(events, (event) => `${quoted(event)}[-29..0]`),
    "Who were": options(["new in the last 30 days"], () => "new[-29..0]"),
  };
  const add = (/** @type {string} */ set) => choose({ where: both(filter, set) });
  return adder("add-filter", "+ Filter", { ...Object.fromEntries(groups), ...others }, add);
}

/** @param {Asking} state */
export function filterForm(state) {
  const change = (/** @type {string} */ where) => choose({ where });
  const extra = h("button", { id: "clear-filter", class: "add", click: () => change("") }, "Clear the filter");
  const slot = { id: "where", label: "Only users who", set: state.filter, change, whenEmpty: "All users", extra };
  return state.filter && h("section", { id: "filter", class: "card", "aria-label": "Filter" }, builder(state, slot));
}
