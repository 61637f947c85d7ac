/** @import { Option } from "../controls.js" */
/** @import { Asking, Day, Names } from "../types.js" */
import { choose } from "../choices.js";
import { isoDate } from "../dates.js";
import { h } from "../dom.js";
import { adder, builder } from "./builder.js";
import { both, hasOffsets, quoted } from "./sets.js";

/** The rest are in the filter's own menus. */
const MOST_VALUES = 30;

/**
 * The header's way to a filter: one pick narrows every view.
 * @param {Names} names
 * @param {string} filter
 * @param {Day} last
 */
export function filterMenu({ dimensions, segments, events }, filter, last) {
  // Offsets would move with each day that is read, and so hold other users on each.
  const month = `[${isoDate(last - 29)}..${isoDate(last)}]`;
  /** @type {(names: string[], set: (name: string) => string) => Option[]} */
  const options = (names, set) => names.map((name) => [set(name), name]);
  const groups = dimensions.map(({ name, values }) => {
    return [`With ${name}`, options(values.slice(0, MOST_VALUES), (value) => `${quoted(name)}=${quoted(value)}`)];
  });
  const others = {
    "In the segment": options(segments, quoted),
    "Who, in the last 30 days, did": options(events, (event) => `${quoted(event)}${month}`),
    "Who were": options(["new in the last 30 days"], () => `new${month}`),
  };
  const add = (/** @type {string} */ set) => choose({ where: both(filter, set) });
  return adder("add-filter", "+ Filter", { ...Object.fromEntries(groups), ...others }, add);
}

/** @param {Asking} state */
export function filterForm(state) {
  const change = (/** @type {string} */ where) => choose({ where });
  const extra = h("button", { id: "clear-filter", class: "add", onClick: () => change("") }, "Clear the filter");
  const slot = { id: "where", label: "Only users who", set: state.filter, change, whenEmpty: "All users", extra };
  const moves =
    hasOffsets(state.filter) &&
    h(
      "p",
      { class: "note" },
      "This is checked again on each day that is read. To follow one group of users, give dates.",
    );
  return (
    state.filter && h("section", { id: "filter", class: "card", "aria-label": "Filter" }, builder(state, slot), moves)
  );
}
