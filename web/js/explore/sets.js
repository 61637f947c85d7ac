/** @import { Clause, Condition, Days, Term, Tree } from "../types.js" */

// The set language, as far as the page needs it to go between text and menus. The server is its judge.

const WORD = /"(?:[^"\\]|\\.)*"|\.\.|>=|[()[\],=]|(?:[^\s"()[\],=>.]|\.(?!\.))+|\S/gu;
const KEYWORDS = ["and", "or", "not"];
const CALLS = /** @type {const} */ (["first", "count"]);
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
    return { from, to, atLeast: take(">=") ? Number(need(/^\d+(\.\d+)?$/)) : undefined };
  };
  /** @returns {Tree} */
  const term = () => {
    const call = words[1] === "(" ? CALLS.find((call) => take(call)) : undefined;
    if (call) need(/^\($/);
    /** @type {Tree} */
    const tree = { kind: "name", name: name(), values: [], call };
    if (call) need(/^\)$/);
    else while (take(tree.values.length > 0 ? "," : "=")) tree.values.push(name());
    return tree;
  };
  /** @type {(depth: number) => Tree} */
  const one = (depth) => {
    const isNested = depth < DEEPEST && take("(");
    const tree = isNested ? any(depth + 1) : term();
    if (isNested) need(/^\)$/);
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
 * What a set joins with `and`, which may be only itself.
 * @param {Tree} tree
 */
export const partsOf = (tree) => (tree.kind === "and" ? tree.parts : [{ not: false, tree }]);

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
  const parts = partsOf(inner);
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
  const clauses = [];
  for (const { not, tree: part } of partsOf(tree)) {
    const trees = part.kind === "or" ? part.parts : [part];
    const any = trees.flatMap((tree) => conditionOf(tree) ?? []);
    if (any.length < trees.length) return undefined;
    clauses.push({ not, any });
  }
  return clauses[1]?.not && textOf(clauses.slice(0, 1)) === "seen" ? clauses.slice(1) : clauses;
}

/** @param {Days} days */
function daysText({ from, to, atLeast }) {
  return `[${from === to ? from : `${from}..${to ?? ""}`}]${atLeast === undefined ? "" : ` >= ${atLeast}`}`;
}

/**
 * The reverse of `parse`.
 * @param {Tree} tree
 * @returns {string}
 */
export function spell(tree) {
  /** @type {(part: Tree, ...bare: Tree["kind"][]) => string} */
  const inner = (part, ...bare) => (bare.includes(part.kind) ? spell(part) : `(${spell(part)})`);
  switch (tree.kind) {
    case "name": {
      const name = tree.call ? `${tree.call}(${quoted(tree.name)})` : quoted(tree.name);
      return name + (tree.values.length > 0 ? `=${tree.values.map(quoted).join()}` : "");
    }
    case "days":
      return inner(tree.of, "name") + daysText(tree.days);
    case "or":
      return tree.parts.map((part) => inner(part, "name", "days")).join(" or ");
    case "and":
      return tree.parts.map(({ not, tree }) => (not ? "not " : "") + inner(tree, "name", "days")).join(" and ");
  }
}

/** @type {(term: Term) => Tree} */
export const named = ({ name, values, call }) => ({ kind: "name", name, values, call });

/**
 * @param {Tree[]} trees At least one.
 * @returns {Tree}
 */
export const allOf = (trees) =>
  trees.length === 1 && trees[0] ? trees[0] : { kind: "and", parts: trees.map((tree) => ({ not: false, tree })) };

/**
 * @param {Tree[]} trees At least one.
 * @returns {Tree}
 */
export const anyOf = (trees) => (trees.length === 1 && trees[0] ? trees[0] : { kind: "or", parts: trees });

/**
 * @param {Condition} condition
 * @returns {Tree}
 */
function treeOf({ days, having, ...own }) {
  const of = allOf([own, ...having].map(named));
  return days ? { kind: "days", of, days } : of;
}

/** @param {Clause[]} clauses */
export function textOf(clauses) {
  const parts = clauses.map(({ not, any }) => ({ not, tree: anyOf(any.map(treeOf)) }));
  // There is no bare `not`: it is taken of all who have been seen.
  if (parts[0]?.not) parts.unshift({ not: false, tree: named({ name: "seen", values: [] }) });
  return parts.length === 1 && parts[0] ? spell(parts[0].tree) : spell({ kind: "and", parts });
}

/**
 * Nobody has two values of a dimension at once, so two lines that ask for that become one that takes either.
 * @param {Clause[]} clauses
 */
export function withValuesJoined(clauses) {
  const keyOf = (/** @type {Clause} */ clause) => {
    const [only, other] = clause.any;
    const isValue = only && !other && !clause.not && only.values.length > 0 && !only.days && only.having.length === 0;
    return isValue ? only.name : clause;
  };
  return [...Map.groupBy(clauses, keyOf).values()].flatMap(([first, ...others]) => {
    const [condition] = first?.any ?? [];
    if (!first || !condition || others.length === 0) return first ?? [];
    const values = [first, ...others].flatMap(({ any }) => any.flatMap(({ values }) => values));
    return { not: false, any: [{ ...condition, values: [...new Set(values)] }] };
  });
}
