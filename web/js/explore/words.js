/** @import { Clause, Condition, Days, Names } from "../types.js" */
import { dayOf, longDate } from "../dates.js";
import { counted } from "../format.js";
import { clausesOf } from "./sets.js";

// Sets in plain words, which the menus and the captions share.

/** @type {Record<string, string>} */
export const STATES = { active: "active", new: "new", seen: "ever seen" };

/** What follows "users who", without and with "not". */
export const VERBS = {
  state: ["were", "were not"],
  event: ["did", "did not do"],
  segment: ["are in", "are not in"],
  dimension: ["have", "do not have"],
};

/**
 * @param {Pick<Condition, "name" | "values">} condition
 * @param {Names | undefined} names
 * @returns {keyof typeof VERBS}
 */
export function kindOf({ name, values }, names) {
  if (values.length > 0) return "dimension";
  if (Object.hasOwn(STATES, name)) return "state";
  return names?.segments.includes(name) ? "segment" : "event";
}

/**
 * Which of the usual ways to say when these days are.
 * @param {Days | undefined} days
 */
export function timingOf(days) {
  if (!days) return "day";
  const { from, to } = days;
  if (typeof from === "string") return to === null ? "since" : "dates";
  if (to === null) return "onward";
  if (from === to) return from < 0 ? "earlier" : "later";
  if (to === 0) return "last";
  return from === 0 ? "within" : "between";
}

/** @param {Days | undefined} days */
function when(days) {
  if (!days) return "";
  const [from, to] = [Number(days.from), Number(days.to)];
  const date = (/** @type {unknown} */ text) => (Number.isNaN(dayOf(`${text}`)) ? text : longDate(dayOf(`${text}`)));
  const phrases = {
    day: () => "",
    last: () => `in the last ${counted(1 - from, "day")}`,
    later: () => `${counted(from, "day")} later`,
    earlier: () => `${counted(-from, "day")} earlier`,
    within: () => `within ${counted(to, "day")}`,
    onward: () => `on day ${from} or later`,
    between: () => (to < 0 ? `${-to} to ${-from} days earlier` : `from day ${from} to day ${to}`),
    dates: () => (days.from === days.to ? `on ${date(days.from)}` : `from ${date(days.from)} to ${date(days.to)}`),
    since: () => `since ${date(days.from)}`,
  };
  return ` ${days.atLeast > 1 ? `on ${days.atLeast} or more days ` : ""}${phrases[timingOf(days)]()}`;
}

/** @param {Pick<Condition, "name" | "values">} condition */
const what = ({ name, values }) => (values.length > 0 ? `${name} ${values.join(" or ")}` : name);

/**
 * @param {Clause} clause
 * @param {Names | undefined} names
 */
function clauseWords({ not, any }, names) {
  const phrases = any.map((condition) => {
    const kind = kindOf(condition, names);
    const having = condition.having.map((other) => ` with ${what(other)}`).join("");
    const object = kind === "state" ? STATES[condition.name] : what(condition);
    return `${VERBS[kind][Number(not)]} ${object}${having}${when(condition.days)}`;
  });
  return phrases.join(not ? " and " : " or ");
}

/**
 * What follows "users": "who …", or the set itself where menus could not show it.
 * @param {string} set
 * @param {Names | undefined} names
 */
export function usersWho(set, names) {
  const phrases = clausesOf(set)?.map((clause) => clauseWords(clause, names));
  return phrases ? `who ${phrases.join(", and ")}` : `in ${set}`;
}

/**
 * A short name for a set: "country BR, platform android".
 * @param {string} set
 * @param {Names | undefined} names
 */
export function inWords(set, names) {
  const phrases = clausesOf(set)?.map((clause) => {
    const [first, ...others] = clause.any;
    const isPlain = first && !clause.not && !first.days && first.having.length + others.length === 0;
    return isPlain ? what(first) : clauseWords(clause, names);
  });
  return phrases?.join(", ") ?? set;
}
