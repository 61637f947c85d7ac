/** @import { Clause, Condition, Days, Tree } from "../types.js" */

// The set language, as far as the page needs it to go between text and menus. The server is its judge.

const WORD = /"(?:[^"\\]|\\.)*"|\.\.|>=|[()[\],=]|(?:[^\s"()[\],=>.]|\.(?!\.))+|\S/gu;
const KEYWORDS = ["and", "or", "not"];
const DEEPEST = 16;

/** @param {string} name Or a value. */
export const quoted = (name) =>
  /^\w+$/.test(name) && !KEYWORDS.includes(name.toLowerCase()) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`;

/** @param {string} word */
const unquoted = (word) => (word.startsWith('"') ? word.slice(1, -1).replace(/\\(.)/g, "$1") : word);

/**
 * The users in both sets. An empty one stands for all.
 * @param {string} one
 * @param {string} other
 */
export function both(one, other) {
  const bound = (/** @type {string} */ set) => (parse(set)?.kind === "or" ? `(${set})` : set);
  return one && other ? `${bound(one)} and ${bound(other)}` : one || other;
}

/**
 * The value that a figure of a breakdown is for: `DE` of `country=DE`.
 * @param {string | null} segment
 */
export function lastValue(segment) {
  const word = segment?.match(WORD)?.at(-1) ?? "";
  return word === "=" ? "" : unquoted(word);
}

/**
 * What stands between each pair of square brackets. Unlike `parse`, it takes days however the server may.
 * @param {string} text
 */
function runsOfDays(text) {
  const words = [...(text.match(WORD) ?? [])];
  return words.flatMap((word, at) => (word === "[" ? [words.slice(at + 1, words.indexOf("]", at))] : []));
}

/** @param {string} text */
export const hasOffsets = (text) => runsOfDays(text).some((run) => run.some((word) => /^[+-]?\d{1,4}$/.test(word)));

/** @param {string} text */
export const hasNoLastDay = (text) => runsOfDays(text).some((run) => run.at(-1) === "..");

/**
 * @param {string} text
 * @returns {Tree | undefined} Nothing if it is no set.
 */
export function parse(text) {
  const words = [...(text.match(WORD) ?? [])];
  const take = (/** @type {string} */ word) => words[0]?.toLowerCase() === word && !!words.shift();
  /** @param {RegExp} pattern */
  const need = (pattern) => {
    const word = words.shift() ?? "";
    if (!pattern.test(word) || KEYWORDS.includes(word.toLowerCase())) throw new SyntaxError(word);
    return word;
  };
  const name = () => unquoted(need(/^(".*"|[^"()[\],=>.].*)$/s));
  const moment = () => {
    const word = need(/^([+-]?\d+|\d{4}-\d\d-\d\d)$/);
    return Number.isNaN(Number(word)) ? word : Number(word);
  };
  /** @returns {Days} */
  const days = () => {
    const from = moment();
    const to = !take("..") ? from : words[0] === "]" ? null : moment();
    need(/^]$/);
    return { from, to, atLeast: take(">=") ? Number(need(/^\d+$/)) : 1 };
  };
  /** @type {(depth: number) => Tree} */
  const one = (depth) => {
    const isNested = depth < DEEPEST && take("(");
    /** @type {Tree} */
    const tree = isNested ? any(depth + 1) : { kind: "name", name: name(), values: [] };
    if (isNested) need(/^\)$/);
    else if (tree.kind === "name") while (take(tree.values.length > 0 ? "," : "=")) tree.values.push(name());
    return take("[") ? { kind: "days", of: tree, days: days() } : tree;
  };
  /** @type {(depth: number) => Tree} */
  const all = (depth) => {
    const first = one(depth);
    const parts = [{ not: false, tree: first }];
    while (take("and")) parts.push({ not: take("not"), tree: one(depth) });
    return parts.length > 1 ? { kind: "and", parts } : first;
  };
  /** @type {(depth: number) => Tree} */
  const any = (depth) => {
    const first = all(depth);
    const parts = [first];
    while (take("or")) parts.push(all(depth));
    return parts.length > 1 ? { kind: "or", parts } : first;
  };
  try {
    const tree = any(0);
    return words.length === 0 ? tree : undefined;
  } catch {
    return undefined;
  }
}

/**
 * How many days past its own date a set reads.
 * @param {Tree | undefined} tree
 * @returns {number}
 */
export function daysAhead(tree) {
  if (!tree || tree.kind === "name") return 0;
  if (tree.kind !== "days") return Math.max(...tree.parts.map((part) => daysAhead("tree" in part ? part.tree : part)));
  const last = tree.days.to ?? tree.days.from;
  return typeof last === "number" ? last + daysAhead(tree.of) : 0;
}

/**
 * @param {Tree} tree
 * @returns {Condition | undefined}
 */
function conditionOf(tree) {
  const [inner, days] = tree.kind === "days" ? [tree.of, tree.days] : [tree, undefined];
  const parts = inner.kind === "and" ? inner.parts : [{ not: false, tree: inner }];
  const [first, ...having] = parts.flatMap(({ not, tree }) => (!not && tree.kind === "name" ? tree : []));
  const mixes = days && days.to !== null && typeof days.from !== typeof days.to;
  return first && having.length === parts.length - 1 && !mixes ? { ...first, days, having } : undefined;
}

/**
 * @param {string} text
 * @returns {Clause[] | undefined} Nothing if menus cannot show it.
 */
export function clausesOf(text) {
  if (!text.trim()) return [];
  const tree = parse(text);
  if (!tree) return undefined;
  const parts = tree.kind === "and" ? tree.parts : [{ not: false, tree }];
  const clauses = [];
  for (const { not, tree } of parts) {
    const trees = tree.kind === "or" ? tree.parts : [tree];
    const any = trees.flatMap((tree) => conditionOf(tree) ?? []);
    if (any.length < trees.length) return undefined;
    clauses.push({ not, any });
  }
  return clauses[1]?.not && textOf(clauses.slice(0, 1)) === "seen" ? clauses.slice(1) : clauses;
}

/** @param {Pick<Condition, "name" | "values">} condition */
const nameText = ({ name, values }) => quoted(name) + (values.length > 0 ? `=${values.map(quoted).join()}` : "");

/** @param {Condition} condition */
function conditionText({ days, having, ...own }) {
  const inner = [own, ...having].map(nameText).join(" and ");
  const bound = having.length > 0 ? `(${inner})` : inner;
  if (!days) return bound;
  const { from, to, atLeast } = days;
  if (from === to) return `${bound}[${from}]`;
  return `${bound}[${from}..${to ?? ""}]${atLeast > 1 ? ` >= ${atLeast}` : ""}`;
}

/** @param {Clause[]} clauses */
export function textOf(clauses) {
  const texts = clauses.map(({ not, any }) => {
    const text = any.map(conditionText).join(" or ");
    return `${not ? "not " : ""}${any.length > 1 && (not || clauses.length > 1) ? `(${text})` : text}`;
  });
  // There is no bare `not`: it is taken of all who have been seen.
  return [...(clauses[0]?.not ? ["seen"] : []), ...texts].join(" and ");
}
