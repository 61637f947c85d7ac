/** @import { Child } from "../dom.js" */
/** @import { Column } from "../table.js" */
/** @import { Change, Day, State } from "../types.js" */
import { card } from "../card.js";
import { choose, chosen } from "../choices.js";
import { link } from "../controls.js";
import { dayOf, fullDate, isoDate, runs, spanName, step } from "../dates.js";
import { h } from "../dom.js";
import { parse } from "../explore/sets.js";
import { pathOf, Refusal, replyAt } from "../feed.js";
import { amount, percent, signed } from "../format.js";
import { advice } from "../notices.js";
import { table } from "../table.js";
import { customName } from "./figures.js";

/** @typedef {State & { changes: Change[] }} Searched */

const COLUMNS = "metric period date cohort n value expected low high causes".split(" ");

/**
 * Draws cards without the unusual days, which take longer to find, and again with them.
 * @param {State} state
 * @param {AbortSignal} signal
 * @param {(changes: Change[]) => Child[]} cards
 * @returns {AsyncGenerator<Child[]>}
 */
export async function* withChanges({ job, from, to }, signal, cards) {
  const range = { from: isoDate(from), to: isoDate(to) };
  /** @type {Promise<Change[] | Error>} */
  const search = replyAt(pathOf(job, "changes", range), signal).catch((error) => error);
  const atOnce = await Promise.race([search, new Promise((resume) => setTimeout(resume))]);
  if (!atOnce) yield cards([]);
  const changes = await search;
  if (Array.isArray(changes) && changes.length > 0) yield cards(changes);
  else if (changes instanceof Refusal && changes.status !== 409) yield [...cards([]), unsearched(changes)];
  else if (atOnce) yield cards([]);
}

/** @param {Refusal} refusal */
const unsearched = (refusal) =>
  h("p", { class: "warning" }, "Unusual days could not be looked for. ", ...advice(refusal));

/** @param {Change} change */
function nameOf({ metric, n }) {
  /** @type {Record<string, string>} */
  const names = { active: "DAU", new: "New users", retention: `Day ${n} retention` };
  return names[metric] ?? customName(metric);
}

/** @param {Change} change */
function wording({ value, expected, base, sum }) {
  const isRate = sum === undefined && base !== null;
  const spell = (/** @type {number | null} */ size) => {
    // An expected count is a mean, but a part of a user would only puzzle.
    return isRate ? percent(size) : amount(sum === undefined ? Math.round(size ?? 0) : size);
  };
  const move = isRate
    ? `${signed(value - expected)} pt`
    : expected
      ? `${signed((value - expected) / Math.abs(expected))}%`
      : "";
  return { spell, move };
}

/** @param {Change} change */
const noCause = ({ searched }) =>
  searched === "everything" ? "No group stands out: all moved alike." : "Finding the cause takes the job’s history.";

/**
 * A link that filters the page to a cause. Changes are those of all users, so it replaces any other filter.
 * @param {Searched} view
 * @param {string} set
 * @param {string} id
 */
function causeLink({ job, about }, set, id) {
  const tree = parse(set);
  const segment = tree?.kind === "name" && tree.values.length === 0 && job.segments.includes(tree.name) && tree.name;
  // A published segment can be shown without history, and nothing else can.
  if (!segment && !about?.answers_questions) return h("b", {}, set);
  const changes = { segment: segment || "", by: "", where: segment ? "" : set };
  return link({ id, class: "cause", title: `Filter the page to ${set}` }, changes, segment || set);
}

/**
 * The marks of a chart's unusual days, and the causes of the one that is open. Days in a row share a mark.
 * @param {Searched} view
 * @param {string} id Of the card.
 * @param {Day[]} days The first days of the chart's periods.
 * @param {string} period
 */
export function markChanges(view, id, days, period) {
  const placed = view.changes.flatMap((change) => {
    const day = dayOf(change.date);
    const index = days.findIndex((first) => first <= day && day < step(first, period, 1));
    return index < 0 ? [] : { change, day, index };
  });
  const episodes = runs(placed.map(({ index }) => index)).map(({ first, last }) => {
    const own = placed.filter(({ index }) => first <= index && index <= last).sort((a, b) => a.day - b.day);
    const key = `${id}:${own[0]?.change.date}`;
    const span = spanName({ first: own[0]?.day ?? 0, last: own.at(-1)?.day ?? 0 });
    return { index: first, key, span, changes: own.map(({ change }) => change), isOpen: chosen("change") === key };
  });
  const marks = episodes.map(({ index, key, span, isOpen }) => {
    const [label, click] = [`Unusual: ${span}. Show why.`, () => choose({ change: isOpen ? "" : key })];
    const attributes = { id: `${id}-mark-${index}`, class: "mark", "aria-label": label, title: label, onClick: click };
    return {
      index,
      id: attributes.id,
      button: h("button", { ...attributes, "aria-expanded": String(isOpen) }, h("span", {}, "!")),
    };
  });
  const open = episodes.find(({ isOpen }) => isOpen);
  const panel = open && h("div", { id: "causes" }, ...open.changes.map((change, at) => causes(view, change, at)));
  return { marks, panel };
}

/**
 * @param {Searched} view
 * @param {Change} change
 * @param {number} nth
 */
function causes(view, change, nth) {
  const { spell, move } = wording(change);
  const whose = view.segment || view.filter || view.by ? " of all users" : "";
  const date = fullDate(dayOf(change.date));
  const when = change.metric === "retention" ? `for the cohort of ${date}` : `on ${date}`;
  const usual = `The usual range was ${spell(change.low)} to ${spell(change.high)}.`;
  const items = change.causes.map(({ set, value, expected, share }, at) => {
    const size = ` ${spell(value)} where ${spell(expected)} was expected, which is ${percent(share, 0)} of the change`;
    return h("li", {}, causeLink(view, set, `cause-${nth}-${at}`), size);
  });
  return h(
    "div",
    {},
    h("p", {}, h("b", {}, `${nameOf(change)}${whose} was ${spell(change.value)} ${when} (${move}). `), usual),
    items.length > 0 ? h("ul", {}, ...items) : h("p", { class: "muted" }, noCause(change)),
  );
}

/** @param {Searched} view */
export function unusualDays(view) {
  const changes = view.changes.toSorted((a, b) => b.date.localeCompare(a.date));
  const about = "Figures of all users that left their usual range. Pick a cause to filter the page to it.";
  const rows = changes.map((change) => ({ ...change, causes: change.causes.map(({ set }) => set).join("; ") }));
  const causesOf = (/** @type {Change} */ change) => {
    const links = change.causes.map(({ set }, at) => causeLink(view, set, `unusual-${changes.indexOf(change)}-${at}`));
    return h("span", {}, ...(links.length > 0 ? links : [noCause(change)]));
  };
  /** @type {Column<Change>[]} */
  const columns = [
    { head: "Day", cell: ({ date }) => fullDate(dayOf(date)), order: ({ date }) => date },
    { head: "Figure", cell: nameOf, order: nameOf, isWords: true },
    { head: "Was", cell: (change) => wording(change).spell(change.value) },
    { head: "Expected", cell: (change) => wording(change).spell(change.expected) },
    { head: "Change", cell: (change) => wording(change).move },
    { head: "Causes", cell: causesOf, isWords: true },
  ];
  const content = () => [table("unusual", columns, changes)];
  const heading = { id: "unusual", title: "Unusual days", about };
  return changes.length > 0 && card(view, heading, { columns: COLUMNS, rows }, content);
}
