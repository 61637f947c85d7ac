/** @import { Option } from "../controls.js" */
/** @import { Names, Term } from "../types.js" */

// What the menus offer, and the words on them.

/** @type {Record<string, string>} */
const STATES = { active: "active", new: "new", seen: "ever seen" };

/** What follows "users who", without and with "not". */
export const VERBS = {
  state: ["were", "were not"],
  event: ["did", "did not do"],
  amount: ["had", "did not have"],
  segment: ["are in", "are not in"],
  dimension: ["have", "do not have"],
};

/**
 * @param {Term} term
 * @param {Names | undefined} names
 * @returns {keyof typeof VERBS}
 */
export function kindOf({ name, values }, names) {
  if (values.length > 0) return "dimension";
  if (Object.hasOwn(STATES, name.toLowerCase())) return "state";
  const isAmong = (/** @type {string[]} */ all = []) => all.some((it) => it.toLowerCase() === name.toLowerCase());
  if (names?.events.includes(name)) return "event";
  return isAmong(names?.segments) || name === "shard" ? "segment" : isAmong(names?.amounts) ? "amount" : "event";
}

/**
 * Whether a term is something that users are, and not something that they do.
 * @param {Term} term
 * @param {Names | undefined} names
 */
export const isTrait = (term, names) => ["dimension", "segment"].includes(kindOf(term, names));

/** What the steps towards a sale are commonly called, in their order. */
const USUAL_STEPS = [/sign.?up|regist/i, /cart|basket|trial/i, /purchas|order|subscri|buy|paid|payment/i];

/**
 * The events that a funnel or an example starts out with. They come sorted by name, which says nothing of their order.
 * @param {Names} names
 */
export function usualPath({ events }) {
  const found = new Set(USUAL_STEPS.flatMap((step) => events.find((event) => step.test(event)) ?? []));
  return found.size > 0 ? [...found] : events.slice(0, 1);
}

/** @param {string[]} names */
export const optionsOf = (names) => names.map((name) => /** @type {Option} */ ([name, name]));

/** @param {Names} names */
export const traits = ({ segments, dimensions }) => ({
  Dimensions: optionsOf(dimensions.filter(({ values }) => values.length > 0).map(({ name }) => name)),
  Segments: optionsOf(segments),
});

/** @param {Names} names */
export const offers = (names) => ({
  Activity: /** @type {Option[]} */ (Object.entries(STATES)),
  Events: optionsOf(names.events),
  Amounts: optionsOf(names.amounts),
  ...traits(names),
});

/**
 * @param {Names} names
 * @param {string} name
 */
export const valuesOf = ({ dimensions }, name) => dimensions.find((each) => each.name === name)?.values ?? [];

/**
 * What picking a name from a menu gives. A dimension starts with its first value that `beside` does not have.
 * @param {Names} names
 * @param {string} name
 * @param {Term[]} [beside]
 * @returns {Term}
 */
export function termOf(names, name, beside = []) {
  const [all, taken] = [valuesOf(names, name), beside.flatMap((term) => (term.name === name ? term.values : []))];
  return { name, values: [...all.filter((value) => !taken.includes(value)), ...all].slice(0, 1) };
}
