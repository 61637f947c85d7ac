/** @import { Change, Day, Label, View } from "../types.js" */
import { card, table } from "../card.js";
import { choose, chosen } from "../choices.js";
import { link } from "../controls.js";
import { dayOf, fullDate, runs, spanName, step } from "../dates.js";
import { h } from "../dom.js";
import { inWords } from "../explore/words.js";
import { count, percent, signed } from "../format.js";
import { customName } from "./figures.js";

const COLUMNS = "metric period date cohort n value expected low high causes".split(" ");

/** @param {Change} change */
function nameOf({ metric, n }) {
  /** @type {Record<string, string>} */
  const names = { active: "DAU", new: "New users", retention: `Day ${n} retention` };
  return names[metric] ?? customName(metric);
}

/**
 * @param {View} view
 * @param {Change} change
 */
function wording({ published }, { metric, value, expected }) {
  const isRate = published.some((figure) => figure.metric === metric && figure.base !== null);
  const spell = (/** @type {number | null} */ amount) => (isRate ? percent(amount) : count(Math.round(amount ?? 0)));
  const move = isRate ? `${signed(value - expected)} pt` : expected ? `${signed(value / expected - 1)}%` : "";
  return { spell, move };
}

/** @param {Change} change */
const noCause = ({ searched }) =>
  searched === "everything" ? "No group stands out: all moved alike." : "Finding the cause takes the job’s history.";

/**
 * A link that filters the page to a cause. Changes are those of all users, so it replaces any other filter.
 * @param {View} view
 * @param {string} set
 * @param {string} id
 */
const causeLink = ({ names }, set, id) =>
  link(
    { id, class: "cause", title: `Filter the page to ${set}` },
    { segment: "", by: "", where: set },
    inWords(set, names),
  );

/**
 * The marks of a chart's unusual days, and the causes of the one that is open. Days in a row share a mark.
 * @param {View} view
 * @param {string} id Of the card.
 * @param {{ label: Label }[]} lines
 * @param {Day[]} days The first days of the chart's periods.
 * @param {string} period
 */
export function markChanges(view, id, lines, days, period) {
  const isDrawn = (/** @type {Change} */ { metric, cohort, n }) =>
    lines.some(({ label }) => {
      const isSameOffset = label.n === n && (n === null || label.period === "day");
      return label.metric === metric && label.cohort === cohort && isSameOffset;
    });
  const placed = view.changes.filter(isDrawn).flatMap((change) => {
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
 * @param {View} view
 * @param {Change} change
 * @param {number} nth
 */
function causes(view, change, nth) {
  const { spell, move } = wording(view, change);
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

/** @param {View} view */
export function unusualDays(view) {
  const changes = view.changes.toSorted((a, b) => b.date.localeCompare(a.date));
  const about = "Figures of all users that left their usual range. Pick a cause to filter the page to it.";
  const rows = changes.map((change) => ({ ...change, causes: change.causes.map(({ set }) => set).join("; ") }));
  const line = (/** @type {Change} */ change, /** @type {number} */ nth) => {
    const { spell, move } = wording(view, change);
    const links = change.causes.map(({ set }, at) => causeLink(view, set, `unusual-${nth}-${at}`));
    const causes = h("span", { class: "words" }, ...(links.length > 0 ? links : [noCause(change)]));
    const name = h("span", { class: "words" }, nameOf(change));
    return [fullDate(dayOf(change.date)), name, spell(change.value), spell(change.expected), move, causes];
  };
  const heads = ["Day", h("span", { class: "words" }, "Figure"), "Was", "Expected", "Change"];
  const content = () => [table("unusual", [...heads, h("span", { class: "words" }, "Causes")], changes.map(line))];
  const heading = { id: "unusual", title: "Unusual days", about };
  return changes.length > 0 && card(view, heading, { columns: COLUMNS, rows }, content);
}
