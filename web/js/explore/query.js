/** @import { Child } from "../dom.js" */
/** @import { Answer, Asking, Names } from "../types.js" */
import { badges, card, table } from "../card.js";
import { dateAxis } from "../chart/axes.js";
import { MOST_BANDS } from "../chart/paint.js";
import { figureOf } from "../chart/plot.js";
import { choose, chosen } from "../choices.js";
import { link } from "../controls.js";
import { dayOf, daysOf, fullDate } from "../dates.js";
import { h, paintOf, variables } from "../dom.js";
import { count, counts, percent, spelled } from "../format.js";
import { groupName, groupOf, MOST_LINES, moreGroupsNote } from "../groups.js";
import { builder } from "./builder.js";
import { idsForm } from "./ids.js";
import { ask, command, scopeOf } from "./question.js";
import { both, hasNoLastDay, quoted } from "./sets.js";
import { usersWho } from "./words.js";

export const ANSWER_COLUMNS = "date value users base rate low high status partial".split(" ");
const COLUMNS = [...ANSWER_COLUMNS, "caveat"];

/**
 * Questions to start from, some in the job's own events.
 * @param {Names} names
 */
function examples({ events }) {
  const own = events.slice(-1).flatMap((event) => [
    [`Actives who did ${event}`, quoted(event), "active"],
    [`New users’ ${event} in a week`, `${quoted(event)}[0..7]`, "new"],
  ]);
  return [
    ["Day-7 retention", "active[7]", "new"],
    ["Power users", "active[-27..0] >= 20", ""],
    ["Slipping away", "active[-27..-7] and not active[-6..0]", ""],
    ["Back after two weeks", "active and not active[-14..-1] and not new", ""],
    ...own,
  ];
}

/** @param {Asking} state */
function questionOf(state) {
  const [set, of] = [chosen("set") || "active", chosen("of")];
  const scope = scopeOf(state, [set, of]);
  return { set, of, ...scope, parameters: { set, of: of || undefined, ...scope.parameters } };
}

/** @param {Asking} state */
function form(state) {
  const { set, of, parameters } = questionOf(state);
  const starts = examples(state.names).map(([name = "", example = "", base = ""], at) => {
    const attributes = { id: `example-${at}`, "aria-current": example === set && base === of ? "true" : undefined };
    return link(attributes, { set: example, of: base }, name);
  });
  const base = { id: "of", label: "Out of users who", set: of, whenEmpty: "Add a condition to see a share." };
  return h(
    "section",
    { id: "question", class: "card", "aria-label": "Question" },
    h("div", { class: "slot" }, h("h3", {}, "Start from"), h("p", { class: "offers" }, ...starts)),
    builder(state, { id: "set", label: "Count users who", set, change: (set) => choose({ set }) }),
    builder(state, { ...base, change: (of) => choose({ of }) }),
    command(state, "query", parameters),
  );
}

/**
 * A set's users on each day, and over the whole range.
 * @param {Asking} state
 * @param {AbortSignal} signal
 */
async function answer(state, signal) {
  const question = questionOf(state);
  const { set, of, parameters } = question;
  question.check();
  /** @type {Answer[]} */
  const all = await ask(state, "query", parameters, signal);
  // Where the day that decides it is missing, nobody is no answer.
  const daily = all.filter(({ partial, users }) => !partial || users > 0);
  const isOpenEnded = hasNoLastDay(set);
  /** @type {Answer[]} */
  const totals = await ask(state, "query", { ...parameters, total: "true" }, signal);
  const groups = totals
    .filter(({ users, base }) => !state.by || (base ?? users) > 0)
    .map((total, rank) => {
      const look = state.by ? groupOf(state, total.value ?? "", rank) : { name: "Users", colour: "--blue" };
      return { ...look, total, rows: daily.filter(({ value }) => value === total.value) };
    });
  const variant = [set, of && `of ${of}`];
  const who = usersWho(set, state.names);
  const title = of ? `Of users ${usersWho(of, state.names)}, the share ${who}` : `Users ${who}`;
  const band = of && groups.length <= MOST_BANDS ? " The band is the 95% interval." : "";
  const overTime = card(
    state,
    { id: "answer", title, about: `For each day of ${question.dates}.${band}`, variant },
    { columns: COLUMNS, rows: groups.length > 0 ? all : [] },
    () => {
      const days = daysOf({ first: state.from, last: question.last });
      const series = groups.slice(0, MOST_LINES).map(({ rows, ...group }) => {
        const byDay = new Map(rows.map((row) => [dayOf(row.date ?? ""), row]));
        return { ...group, points: days.map((day) => byDay.get(day) ?? /** @type {const} */ ("gap")) };
      });
      const [axis, measure] = /** @type {const} */ ([dateAxis(days, "day"), of ? "rate" : "users"]);
      const chart = figureOf({ id: "answer", name: title, kind: "line", measure, axis, series });
      const unfair =
        isOpenEnded && h("p", { class: "note" }, "Later dates have had fewer days to count, and will rise.");
      return [!state.by && summary(isOpenEnded ? [] : daily, totals), chart, unfair, moreGroupsNote(groups)];
    },
  );
  if (groups.length === 0) return [overTime];
  const heading = { id: "totals", title: `By ${state.by}`, about: `Over ${question.dates}, each user once.`, variant };
  const byValue = () => card(state, heading, { columns: COLUMNS, rows: totals }, () => [ranking(state, groups)]);
  return [overTime, state.by && byValue(), idsForm(state, parameters, variant)];
}

/**
 * @param {Answer[]} daily
 * @param {Answer[]} totals
 */
function summary(daily, [total]) {
  /** @type {(id: string, name: string, row: Answer | undefined) => Child} */
  const item = (id, name, row) => {
    const detail = row && h("dd", { class: "muted" }, counts(row), ...badges(row));
    return (
      row && h("div", { id }, h("dt", { class: "muted" }, name), h("dd", { class: "value" }, spelled(row)), detail)
    );
  };
  const newest = daily.at(-1);
  const day = newest?.date ? fullDate(dayOf(newest.date)) : "";
  return h(
    "dl",
    { class: "summary" },
    item("newest", day, newest),
    item("total", "Whole range, each user once", total),
  );
}

/**
 * @param {Asking} state
 * @param {{ name: string, colour: string, total: Answer }[]} groups
 */
function ranking({ by, filter }, groups) {
  const size = (/** @type {Answer} */ { users, base, rate }) => (base === null ? users : (rate ?? 0));
  const largest = Math.max(...groups.map(({ total }) => size(total))) || 1;
  const isShare = groups.some(({ total }) => total.base !== null);
  const rows = groups.map((group, at) => {
    const { total } = group;
    const only = { where: both(filter, `${quoted(by)}=${quoted(total.value ?? "")}`), by: "" };
    const attributes = { id: `only-${at}`, title: `Filter the page to ${by} ${group.name}` };
    const name = total.value ? link(attributes, only, groupName(group)) : groupName(group);
    const style = variables({ share: size(total) / largest, paint: paintOf(group.colour) });
    const bar = h("span", { class: "meter", style });
    const details = isShare ? [`${percent(total.low)} to ${percent(total.high)}`, counts(total)] : [];
    const main = h("b", {}, isShare ? percent(total.rate) : count(total.users));
    return [name, main, bar, ...details, h("span", {}, ...badges(total))];
  });
  return table("totals", [by, ...(isShare ? ["Share", "", "95% interval", "Users"] : ["Users", ""]), ""], rows);
}

export const query = { form, answer };
