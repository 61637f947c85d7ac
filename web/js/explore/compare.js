/** @import { Option } from "../controls.js" */
/** @import { Child } from "../dom.js" */
/** @import { Parameters } from "../feed.js" */
/** @import { Column } from "../table.js" */
/** @import { Answer, Asking, Described } from "../types.js" */
import { badges, card } from "../card.js";
import { choose, chosen } from "../choices.js";
import { menu } from "../controls.js";
import { h, paintOf, variables } from "../dom.js";
import { amount, percent, signed, signedAmount } from "../format.js";
import { groupColumn } from "../groups.js";
import { code, notice } from "../notices.js";
import { isControl } from "../state.js";
import { stacked, table } from "../table.js";
import { builder } from "./builder.js";
import { answerSheet, groupsIn } from "./daily.js";
import { countButtons } from "./ids.js";
import { ask, formOf, line, rangeQuery, row, terminal } from "./question.js";
import { clausesOf, quoted } from "./sets.js";
import { numberField } from "./timing.js";
import { optionsOf, valuesOf } from "./vocabulary.js";

/** As `sum` in the URL, it compares no amount although the job has one. */
const NO_AMOUNT = "-";
const USUAL_DAYS = 7;

/**
 * @typedef {object} Yardstick What groups are compared by.
 * @property {string} head
 * @property {(row: Answer) => (number | null | undefined)[]} estimate The figure, and the ends of its interval.
 * @property {(row: Answer) => (number | null | undefined)[]} difference The same for its distance from the baseline's.
 * @property {(size: number | null | undefined) => string} spell
 * @property {(size: number) => string} spellDifference
 * @property {string} unit Of a difference.
 * @property {(row: Answer) => [Answer["verdict"], number | null | undefined]} test The verdict, and p.
 * @property {string} tooFew What is said where the test does not hold.
 */

/** @type {Yardstick} */
const SHARE = {
  head: "Share",
  estimate: (row) => [row.rate, row.low, row.high],
  difference: (row) => [row.difference, row.difference_low, row.difference_high],
  spell: percent,
  spellDifference: signed,
  unit: " pt",
  test: (row) => [row.verdict, row.p],
  tooFew: "Too few users to tell",
};

/** @type {Yardstick} */
const MEAN = {
  head: "For each user",
  estimate: (row) => [row.mean, row.mean_low, row.mean_high],
  difference: (row) => [row.mean_difference, row.mean_difference_low, row.mean_difference_high],
  spell: amount,
  spellDifference: signedAmount,
  unit: "",
  test: (row) => [row.mean_verdict, row.mean_p],
  tooFew: "The sum rests on too few users to tell",
};

/** @type {(name: string, days: number) => string} */
const sumOf = (name, days) => `${quoted(name)}[0..${days}]`;

/** @param {Asking} state */
function questionOf(state) {
  const [set, of] = [chosen("set") || "active[7]", chosen("of") || "new"];
  const values = valuesOf(state.names, state.by);
  const against = chosen("against") || (values.find(isControl) ?? values[0] ?? "");
  // More buyers can spend less, so an amount is compared too unless the reader says not to.
  const [usual] = state.names.amounts;
  const sum = chosen("sum") === NO_AMOUNT ? "" : chosen("sum") || (usual ? sumOf(usual, USUAL_DAYS) : "");
  const compared = (/** @type {{ set: string, of?: string, sum?: string }} */ sets) => ({
    ...rangeQuery(state, sets),
    against,
  });
  return { set, of, sum, values, against, share: compared({ set, of }), mean: sum && compared({ set: of, sum }) };
}

/** @param {Asking} state */
function form(state) {
  if (!state.by) return undefined;
  const { set, of, sum, values, against, share } = questionOf(state);
  const dimensions = { "": optionsOf(state.names.dimensions.map(({ name }) => name)) };
  const groups = line(
    menu(named("groups", "Groups"), dimensions, state.by, (by) => choose({ by, against: "" })),
    h("span", {}, "against"),
    menu(named("against", "Against"), { "": optionsOf(values) }, against, (against) => choose({ against })),
  );
  return formOf(
    "comparison",
    "Comparison",
    row("arms", "Compare each", groups),
    builder(state, { id: "of", label: "Of users who", set: of, change: (of) => choose({ of }) }),
    builder(state, { id: "set", label: "By the share who", set, change: (set) => choose({ set }) }),
    state.names.amounts.length > 0 && row("summed", "And by their", amountMenus(state, sum)),
    terminal(state, "query", share),
  );
}

/** @type {(id: string, label: string) => Record<string, string>} */
const named = (id, label) => ({ id, class: "name", "aria-label": label });

/**
 * @param {Asking} state
 * @param {string} sum
 */
function amountMenus({ names }, sum) {
  const { name = NO_AMOUNT, days } = clausesOf(sum)?.[0]?.any[0] ?? {};
  const length = typeof days?.to === "number" ? days.to : USUAL_DAYS;
  /** @type {Option[]} */
  const options = [[NO_AMOUNT, "no amount"], ...optionsOf(names.amounts)];
  const pick = (/** @type {string} */ name) => choose({ sum: name === NO_AMOUNT ? name : sumOf(name, length) });
  const number = { id: "sum-days", label: "Days that are added up", value: length, min: 0 };
  const when = [
    h("span", {}, "within"),
    numberField(number, (days) => choose({ sum: sumOf(name, days) })),
    h("span", {}, length === 1 ? "day" : "days"),
  ];
  return line(menu(named("sum", "Amount"), { "": options }, name, pick), ...(sum ? when : []));
}

/**
 * @param {Asking} state
 * @param {AbortSignal} signal
 */
async function* answer(state, signal) {
  if (!state.by) {
    const advice = ["Groups are the values of a dimension. Add one under ", code("[dimensions]"), " in the job file."];
    yield [notice("There are no groups to compare", h("p", {}, ...advice))];
    return;
  }
  const { set, of, sum, against, share, mean } = questionOf(state);
  /** @type {(id: string, title: string, what: string, query: Parameters, by: Yardstick) => Promise<Child>} */
  const compared = async (id, title, what, parameters, yardstick) => {
    /** @type {Described<Answer>} */
    const { sentence, warnings, rows } = await ask(state, "query", parameters, signal);
    const [groups, variant] = [groupsIn(state, rows, ""), [what, `of ${of}`, `against ${against}`]];
    const heading = { id, title, about: `${sentence} The lines are 95% intervals.`, warnings, variant };
    const content = () => [comparison(state, groups, yardstick, { id, parameters, variant })];
    return card(state, heading, answerSheet(groups.length > 0 ? rows : []), content);
  };
  yield [
    await compared("compared", `The share, by ${state.by}`, set, share, SHARE),
    mean && (await compared("compared-mean", `The amount, by ${state.by}`, sum, mean, MEAN)),
  ];
}

/**
 * @param {Asking} state
 * @param {ReturnType<typeof groupsIn>} groups
 * @param {Yardstick} yardstick
 * @param {{ id: string, parameters: Parameters, variant: string[] }} question
 */
function comparison(state, groups, yardstick, { id, parameters, variant }) {
  /** @typedef {(typeof groups)[0]} Group */
  const { estimate, difference, spell, spellDifference, unit } = yardstick;
  const ends = groups.flatMap(({ total }) => estimate(total).flatMap((size) => size ?? []));
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const place = (/** @type {number | null | undefined} */ size) => ((size ?? least) - least) / (most - least || 1);
  const baseline = groups.find(({ total }) => total.value === parameters.against)?.total;
  const interval = (/** @type {Group} */ { total, colour }) => {
    const [middle, low = middle, high = middle] = estimate(total).map((size) => size ?? undefined);
    const mark = place(baseline && estimate(baseline)[0]);
    const style = variables({ low: place(low), rate: place(middle), high: place(high), mark, paint: paintOf(colour) });
    return h("span", { class: "interval", style });
  };
  const size = (/** @type {Group} */ { total }) => {
    const [middle, low, high] = estimate(total).map((size) => spell(size));
    return stacked(h("b", {}, middle), `${low} to ${high}`);
  };
  const distance = (/** @type {Group} */ { total }) => {
    const [middle, low, high] = difference(total).map((size) => typeof size === "number" && spellDifference(size));
    return middle && stacked(middle + unit, low && `${low} to ${high}`);
  };
  const verdict = (/** @type {Group} */ { total }) =>
    h("span", { class: "verdict" }, total === baseline ? "The baseline" : verdictOf(total, yardstick));
  const users = (/** @type {Group} */ group) => {
    const buttons = countButtons(state, `${id}-${groups.indexOf(group)}`, { parameters, row: group.total, variant });
    return stacked(buttons, ...badges(group.total));
  };
  /** @type {Column<Group>[]} */
  const columns = [
    groupColumn(state.by),
    { head: "Verdict", cell: verdict, isWords: true },
    { head: yardstick.head, cell: size, order: ({ total }) => estimate(total)[0] },
    { head: "", cell: interval },
    { head: "Difference", cell: distance, order: ({ total }) => difference(total)[0] },
    { head: "Users", cell: users, order: ({ total }) => total.base ?? total.users },
  ];
  return table(id, columns, groups);
}

/**
 * @param {Answer} row
 * @param {Yardstick} yardstick
 */
function verdictOf(row, { test, difference, tooFew }) {
  const [verdict, p] = test(row);
  if (!verdict || typeof p !== "number") return "Cannot be compared";
  const words = {
    too_few: tooFew,
    chance: "Chance could explain it",
    chance_among_many: "Among so many, chance could explain it",
    real: h("b", {}, `${Number(difference(row)[0]) > 0 ? "Higher" : "Lower"}: unlikely to be chance`),
  };
  return stacked(
    row.partial ? "Partial: not to be relied on" : words[verdict],
    p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`,
  );
}

export const compare = { form, answer };
