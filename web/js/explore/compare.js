/** @import { Child } from "../dom.js" */
/** @import { Answer, Asking } from "../types.js" */
import { badges, card, table } from "../card.js";
import { choose, chosen } from "../choices.js";
import { menu } from "../controls.js";
import { h, paintOf, variables } from "../dom.js";
import { count, counted, counts, percent, signed } from "../format.js";
import { groupName, groupOf } from "../groups.js";
import { code, notice } from "../notices.js";
import { isControl } from "../state.js";
import { builder, optionsOf, valuesOf } from "./builder.js";
import { ANSWER_COLUMNS } from "./query.js";
import { ask, command, scopeOf } from "./question.js";
import { usersWho } from "./words.js";

const COLUMNS = [...ANSWER_COLUMNS, "difference", "difference_low", "difference_high", "p", "verdict", "caveat"];

/** @param {Asking} state */
function questionOf(state) {
  const [set, of] = [chosen("set") || "active[7]", chosen("of") || "new"];
  const values = valuesOf(state, state.by);
  const against = chosen("against") || (values.find(isControl) ?? values[0] ?? "");
  const scope = scopeOf(state, [set, of]);
  return { set, of, values, against, ...scope, parameters: { set, of, ...scope.parameters, against, total: "true" } };
}

/** @param {Asking} state */
function form(state) {
  if (!state.by) return undefined;
  const { set, of, values, against, parameters } = questionOf(state);
  const dimensions = { "": optionsOf(state.names.dimensions.map(({ name }) => name)) };
  const named = (/** @type {string} */ id, /** @type {string} */ label) => ({ id, class: "name", "aria-label": label });
  const groups = h(
    "div",
    { class: "line" },
    menu(named("groups", "Groups"), dimensions, state.by, (by) => choose({ by, against: "" })),
    h("span", {}, "against"),
    menu(named("against", "Against"), { "": optionsOf(values) }, against, (against) => choose({ against })),
  );
  return h(
    "section",
    { id: "comparison", class: "card", "aria-label": "Comparison" },
    h("div", { class: "slot" }, h("h3", {}, "Compare each"), groups),
    builder(state, { id: "of", label: "Of users who", set: of, change: (of) => choose({ of }) }),
    builder(state, { id: "set", label: "By the share who", set, change: (set) => choose({ set }) }),
    command(state, "query", parameters),
  );
}

/**
 * @param {Asking} state
 * @param {AbortSignal} signal
 */
async function answer(state, signal) {
  if (!state.by) {
    const advice = ["Groups are the values of a dimension. Add one under ", code("[dimensions]"), " in the job file."];
    return [notice("There are no groups to compare", h("p", {}, ...advice))];
  }
  const question = questionOf(state);
  const { set, of, against, parameters } = question;
  question.check();
  /** @type {Answer[]} */
  const all = await ask(state, "query", parameters, signal);
  const rows = all.filter(({ base }) => base);
  const heading = {
    id: "compared",
    title: `Of users ${usersWho(of, state.names)}, the share ${usersWho(set, state.names)}`,
    about: `Over ${question.dates}, each user once. The lines are 95% intervals.`,
    variant: [set, `of ${of}`, `against ${against}`],
  };
  const content = () => [...doubts(rows, against), comparison(state, rows, against)];
  return [card(state, heading, { columns: COLUMNS, rows: rows.length > 0 ? all : [] }, content)];
}

/**
 * What would make the test mislead.
 * @param {Answer[]} rows
 * @param {string} against
 */
function doubts(rows, against) {
  const [shared, uneven] = [rows.find((row) => row.shared_users), rows.find((row) => row.uneven_split)];
  const pair = (/** @type {Answer} */ { value }) => `“${value}” and “${against}”`;
  const sizes = [uneven, rows.find(({ value }) => value === against)].map((row) => count(row?.base ?? 0)).join(" and ");
  const texts = [
    !rows.some(({ value }) => value === against) &&
      `Nobody here is in “${against}”. Pick another group to compare against.`,
    shared &&
      `${pair(shared)} share ${counted(shared.shared_users ?? 0, "user")}, but the test takes groups to be separate.`,
    uneven &&
      `${pair(uneven)} have ${sizes} users. If they were meant to be of one size, check how users were assigned.`,
  ];
  return texts.map((text) => text && h("p", { class: "warning" }, text));
}

/**
 * @param {Asking} state
 * @param {Answer[]} rows
 * @param {string} against
 */
function comparison(state, rows, against) {
  const [least, most] = [Math.min(...rows.map(({ low }) => low ?? 0)), Math.max(...rows.map(({ high }) => high ?? 1))];
  const place = (/** @type {number | null | undefined} */ rate) => ((rate ?? 0) - least) / (most - least || 1);
  const mark = place(rows.find(({ value }) => value === against)?.rate ?? least);
  const lines = rows.map((row, rank) => {
    const group = groupOf(state, row.value ?? "", rank);
    const ends = {
      low: place(row.low),
      rate: place(row.rate),
      high: place(row.high),
      mark,
      paint: paintOf(group.colour),
    };
    const interval = h("span", { class: "interval", style: variables(ends) });
    const share = stacked(h("b", {}, percent(row.rate)), `${percent(row.low)} to ${percent(row.high)}`);
    const { difference: gap, difference_low: low, difference_high: high } = row;
    const difference =
      typeof gap === "number" && stacked(`${signed(gap)} pt`, `${signed(low ?? 0)} to ${signed(high ?? 0)}`);
    const verdict = row.value === against ? "The baseline" : verdictOf(row);
    const users = stacked(counts(row), h("span", {}, ...badges(row)));
    return [groupName(group), h("span", { class: "words verdict" }, verdict), share, interval, difference, users];
  });
  const heads = [state.by, h("span", { class: "words" }, "Verdict"), "Share", "", "Difference", "Users"];
  return table("compared", heads, lines);
}

/**
 * @param {Child} main
 * @param {Child} detail
 */
const stacked = (main, detail) => h("span", { class: "reading" }, h("span", {}, main), h("small", {}, detail));

/** @param {Answer} row */
function verdictOf({ verdict, p, difference, partial }) {
  if (!verdict || typeof p !== "number") return "Cannot be compared";
  const words = {
    too_few: "Too few users to tell",
    chance: "Chance could explain it",
    chance_among_many: "Among so many, chance could explain it",
    real: h("b", {}, `${Number(difference) > 0 ? "Higher" : "Lower"}: unlikely to be chance`),
  };
  return stacked(
    partial ? "Partial: not to be relied on" : words[verdict],
    p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`,
  );
}

export const compare = { form, answer };
