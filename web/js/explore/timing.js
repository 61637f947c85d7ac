/** @import { Option } from "../controls.js" */
/** @import { Attributes, Child } from "../dom.js" */
/** @import { Asking, Days, Moment } from "../types.js" */
import { menu } from "../controls.js";
import { dayOf, isoDate } from "../dates.js";
import { h, input, isTypedIn } from "../dom.js";

const FURTHEST_DAYS = 3660;

/** @type {Record<string, Option[]>} */
const TIMINGS = {
  Before: [
    ["last", "in the last"],
    ["earlier", "earlier by"],
  ],
  After: [
    ["later", "later by"],
    ["within", "within"],
    ["onward", "on or after day"],
    ["between", "between days"],
  ],
  Dates: [
    ["dates", "between dates"],
    ["since", "since"],
  ],
};

/**
 * Which of the usual ways to say when these days are.
 * @param {Days | undefined} days
 */
function timingOf(days) {
  if (!days) return "plain";
  const { from, to } = days;
  if (typeof from === "string") return to === null ? "since" : "dates";
  if (to === null) return "onward";
  if (from === to) return from === 0 ? "same" : from < 0 ? "earlier" : "later";
  if (to === 0) return "last";
  return from === 0 ? "within" : "between";
}

/**
 * A field whose value counts once it is picked, or typed and left. An invalid one goes back to what it was.
 * @param {Attributes} attributes
 * @param {(value: string) => void} commit
 */
export function field(attributes, commit) {
  const finish = (/** @type {Event} */ event) => {
    const element = /** @type {HTMLInputElement} */ (event.currentTarget);
    if (isTypedIn(element) || (event instanceof KeyboardEvent && event.key !== "Enter")) return;
    if (!element.validity.valid) element.value = element.defaultValue;
    else if (element.value !== element.defaultValue) commit(element.value);
  };
  return input({ ...attributes, onChange: finish, onKeyDown: finish, onBlur: finish });
}

/**
 * @param {{ id: string, label: string, value: number, min?: number, max?: number }} number
 * @param {(value: number) => void} commit
 */
export function numberField({ id, label, value, min = 1, max = FURTHEST_DAYS }, commit) {
  const limits = { min: String(min), max: String(max), required: true };
  return field({ id, type: "number", "aria-label": label, value: String(value), ...limits }, (it) =>
    commit(Number(it)),
  );
}

/**
 * The menus for when.
 * @param {Asking} state
 * @param {string} id
 * @param {{ days: Days | undefined, plain: string }} when `plain` is what it means to give no days.
 * @param {(days: Days | undefined) => void} change
 * @returns {Child[]}
 */
export function timing(state, id, { days, plain }, change) {
  const [first, last] = [isoDate(state.from), isoDate(state.to)];
  /** @type {Record<string, [Days["from"], Days["to"]]>} */
  const usual = {
    same: [0, 0],
    last: [-6, 0],
    earlier: [-7, -7],
    later: [7, 7],
    within: [0, 7],
    onward: [7, null],
    between: [8, 14],
    dates: [first, last],
    since: [first, null],
  };
  const pick = (/** @type {string} */ kind) => {
    const ends = usual[kind];
    change(ends && { from: ends[0], to: ends[1] });
  };
  /** @type {Option[]} */
  const simple = [
    ["plain", plain],
    ["same", "on the same day"],
  ];
  const kinds = menu({ id: `${id}-when`, "aria-label": "When" }, { "": simple, ...TIMINGS }, timingOf(days), pick);
  return days ? [kinds, ...ends(id, days, change)] : [kinds];
}

/**
 * @param {string} id
 * @param {Days} days
 * @param {(days: Days) => void} change
 * @returns {Child[]}
 */
function ends(id, days, change) {
  const [from, to] = [Number(days.from), Number(days.to)];
  const set = (/** @type {Days["from"]} */ from, /** @type {Days["to"]} */ to) => change({ ...days, from, to });
  /** @type {(value: number, commit: (value: number) => void, min?: number) => Child[]} */
  const length = (value, commit, min) => [
    numberField({ id: `${id}-days`, label: "Days", value, min }, commit),
    h("span", {}, value === 1 ? "day" : "days"),
  ];
  /** @type {(end: "from" | "to") => Child} */
  const end = (end) => {
    const [label, value] = [end === "from" ? "First day" : "Last day", days[end]];
    const commit = (/** @type {Days["from"]} */ typed) => change(withEnd(days, end, typed));
    if (typeof value === "number")
      return numberField({ id: `${id}-${end}`, label, value, min: -FURTHEST_DAYS }, commit);
    const limits = { min: "1970-01-01", max: "9999-12-31", required: true };
    return value && field({ id: `${id}-${end}`, type: "date", "aria-label": label, value, ...limits }, commit);
  };
  switch (timingOf(days)) {
    case "same":
      return [];
    case "last":
      return length(1 - from, (n) => set(1 - n, 0));
    case "earlier":
      return length(-from, (n) => set(-n, -n));
    case "later":
      return length(from, (n) => set(n, n));
    case "within":
      return length(to, (n) => set(0, n));
    default:
      return [end("from"), days.to !== null && h("span", {}, "and"), end("to")];
  }
}

/**
 * An end that is typed past the other takes that one along, and the window keeps its length.
 * @param {Days} days
 * @param {"from" | "to"} end
 * @param {Moment} typed
 * @returns {Days}
 */
function withEnd(days, end, typed) {
  const moved = { ...days, [end]: typed };
  if (moved.to === null || days.to === null || moved.from <= moved.to) return moved;
  const number = (/** @type {Moment} */ moment) => (typeof moment === "number" ? moment : dayOf(moment));
  const length = number(days.to) - number(days.from);
  const other = number(typed) + (end === "from" ? length : -length);
  return { ...moved, [end === "from" ? "to" : "from"]: typeof typed === "number" ? other : isoDate(other) };
}
