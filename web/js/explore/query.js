/** @import { Child } from "../dom.js" */
/** @import { Parameters } from "../feed.js" */
/** @import { Column } from "../table.js" */
/** @import { Answer, Asking, Measure, Names } from "../types.js" */
import { badges, card } from "../card.js";
import { choose, chosen } from "../choices.js";
import { link } from "../controls.js";
import { h, paintOf, variables } from "../dom.js";
import { percent, sizeOf, spelled } from "../format.js";
import { groupColumn, groupName } from "../groups.js";
import { withChanges } from "../overview/changes.js";
import { table } from "../table.js";
import { builder } from "./builder.js";
import { answerSheet, dailyCard, groupsIn } from "./daily.js";
import { countButtons } from "./ids.js";
import { ask, formOf, rangeQuery, row, scopeOf, terminal } from "./question.js";
import { both, quoted } from "./sets.js";
import { usualPath } from "./vocabulary.js";

/**
 * Questions to start from, some in the job's own events.
 * @param {Names} names
 */
function examples(names) {
  const goal = usualPath(names).slice(-1);
  const own = goal.flatMap((event) => [
    [`Actives who did ${event}`, quoted(event), "active"],
    [`New users’ ${event} in a week`, `${quoted(event)}[0..6]`, "new"],
  ]);
  return [
    ["Day-7 retention", "active[7]", "new"],
    ["Power users", "active[-27..0] >= 20", ""],
    ["Slipping away", "active[-27..-7] and not active[-6..0]", ""],
    ["Back after two weeks", "active and not active[-14..-1] and not new[0]", ""],
    ...own,
  ];
}

const setsOf = () => ({ set: chosen("set") || "active", of: chosen("of") });

/** @param {Asking} state */
function form(state) {
  const { set, of } = setsOf();
  const starts = examples(state.names).map(([name = "", example = "", base = ""], at) => {
    const attributes = { id: `example-${at}`, "aria-current": example === set && base === of ? "true" : undefined };
    return link(attributes, { set: example, of: base }, name);
  });
  const base = { id: "of", label: "Out of users who", set: of, whenEmpty: "Add a condition to see a share." };
  return formOf(
    "question",
    "Question",
    row("examples", "Start from", h("p", { class: "offers" }, ...starts)),
    builder(state, { id: "set", label: "Count users who", set, change: (set) => choose({ set }) }),
    builder(state, { ...base, change: (of) => choose({ of }) }),
    terminal(state, "query", rangeQuery(state, { set, of })),
  );
}

/**
 * One number for the range, and then one for each day.
 * @param {Asking} state
 * @param {AbortSignal} signal
 */
async function* answer(state, signal) {
  const { set, of } = setsOf();
  const parameters = rangeQuery(state, { set, of });
  const { sentence, warnings, rows } = await ask(state, "query", parameters, signal);
  const eachDay = { set, of: of || undefined, ...scopeOf(state, [set, of]) };
  const ofDays = await ask(state, "query", eachDay, signal);

  const [measure, name] = /** @type {[Measure, string]} */ (of ? ["rate", "Share"] : ["users", "Users"]);
  const [groups, variant] = [groupsIn(state, rows, name), [set, of && `of ${of}`]];
  const title = state.by ? `In this range, by ${state.by}` : "In this range";
  const heading = { id: "answer", title, about: sentence, warnings, variant };
  const total = { parameters, measure, name, variant };
  const lead = () =>
    card(state, heading, answerSheet(groups.length > 0 ? rows : []), () => [totals(state, groups, total)]);
  const daily = { parameters: eachDay, answer: ofDays, measure, groups };
  yield* withChanges(state, signal, (changes) => [
    lead(),
    dailyCard({ ...state, changes }, { id: "daily", title: "Day by day", variant }, daily),
  ]);
}

/** @typedef {{ parameters: Parameters, measure: Measure, name: string, variant: string[] }} Total */

/**
 * The number for the range, or under a breakdown a table of them.
 * @param {Asking} state
 * @param {ReturnType<typeof groupsIn>} groups
 * @param {Total} total
 * @returns {Child}
 */
export function totals(state, groups, total) {
  const row = groups[0]?.total;
  if (state.by || !row) return ranking(state, groups, total);
  const { parameters, measure, variant } = total;
  const users = countButtons(state, "total", { parameters, row, variant });
  return h(
    "p",
    { id: "total", class: "lead headline" },
    h("b", { class: "value" }, measure === "users" ? users : spelled(row, measure)),
    h(
      "span",
      {},
      measure === "sum" && "from ",
      measure !== "users" && users,
      row.users === 1 && !row.base ? " user" : " users",
    ),
    measure === "rate" && !!row.base && h("span", { class: "muted" }, `95% interval ${interval(row)}`),
    measure === "sum" && row.users > 0 && h("span", { class: "muted" }, `${spelled(row, "mean")} each`),
    ...badges(row),
  );
}

/** @param {Answer} row */
const interval = ({ low, high }) => `${percent(low)} to ${percent(high)}`;

/**
 * @param {Asking} state
 * @param {ReturnType<typeof groupsIn>} groups
 * @param {Total} total
 */
function ranking(state, groups, { parameters, measure, name, variant }) {
  /** @typedef {(typeof groups)[0]} Group */
  const { by, filter } = state;
  const size = (/** @type {Group} */ { total }) => sizeOf(total, measure);
  const largest = Math.max(...groups.map((group) => size(group) ?? 0)) || 1;
  const filterLink = (/** @type {Group} */ group) => {
    const only = { where: both(filter, `${quoted(by)}=${quoted(group.total.value ?? "")}`), by: "" };
    const attributes = { id: `only-${groups.indexOf(group)}`, title: `Filter the page to ${by} ${group.name}` };
    return group.total.value ? link(attributes, only, groupName(group)) : groupName(group);
  };
  const bar = (/** @type {Group} */ group) => {
    const style = variables({ share: Math.max(0, size(group) ?? 0) / largest, paint: paintOf(group.colour) });
    return h("span", { class: "meter", style });
  };
  /** @type {Column<Group>} */
  const users = {
    head: "Users",
    cell: (group) => countButtons(state, `row-${groups.indexOf(group)}`, { parameters, row: group.total, variant }),
    order: ({ total }) => total.users,
  };
  /** @type {(Column<Group> | false)[]} */
  const columns = [
    { ...groupColumn(by), cell: filterLink },
    measure === "users" ? users : { head: name, cell: ({ total }) => h("b", {}, spelled(total, measure)), order: size },
    { head: "", cell: bar },
    measure === "rate" && { head: "95% interval", cell: ({ total }) => interval(total) },
    measure !== "users" && users,
    measure === "sum" && {
      head: "Each",
      cell: ({ total }) => spelled(total, "mean"),
      order: ({ total }) => total.mean,
    },
    { head: "", cell: ({ total }) => h("span", {}, ...badges(total)) },
  ];
  return table(
    "totals",
    columns.flatMap((column) => column || []),
    groups,
  );
}

export const query = { form, answer };
