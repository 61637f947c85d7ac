/** @import { Sheet } from "./csv.js" */
/** @import { Child } from "./dom.js" */
/** @import { State, Value } from "./types.js" */
import { download } from "./csv.js";
import { isoDate } from "./dates.js";
import { h } from "./dom.js";
import { LOOKS, looks } from "./format.js";

/**
 * @typedef {object} Heading
 * @property {string} id
 * @property {string} title
 * @property {string} about
 * @property {Child[]} [controls]
 * @property {string[]} [variant] The card's own choices, which go into the name of its file.
 */

/**
 * @param {State} state
 * @param {string[]} view
 */
export function fileName({ job, segment, filter, by, from, to }, view) {
  const parts = [job.name, segment, filter, by && `by ${by}`, ...view].filter(Boolean);
  const plain = (/** @type {string} */ part) => part.replace(/[^\p{L}\p{N}=.()-]+/gu, "-").replace(/^-|-$/g, "");
  return [parts.map(plain).join("_").slice(0, 160), isoDate(from), isoDate(to)].join("_");
}

/**
 * One view of the page, with a download of what is in it.
 * @param {State} state
 * @param {Heading} heading
 * @param {Sheet} sheet
 * @param {() => Child[]} content Called only when the sheet has rows.
 */
export function card(state, { id, title, about, controls = [], variant = [] }, sheet, content) {
  const click = () => download(fileName(state, [id, ...variant]), sheet);
  const save = h(
    "button",
    { id: `${id}-csv`, class: "csv", "aria-label": `Download ${title} as CSV`, onClick: click },
    "CSV",
  );
  const filled = sheet.rows.length > 0;
  return h(
    "section",
    { id, class: "card", "aria-labelledby": `${id}-title` },
    h(
      "header",
      {},
      h("div", {}, h("h2", { id: `${id}-title` }, title), h("p", { class: "muted" }, about)),
      controls.some(Boolean) && h("div", { class: "controls" }, ...controls),
      filled && save,
    ),
    ...(filled ? content() : [h("p", { class: "empty" }, "There are no figures for these dates.")]),
  );
}

/**
 * A table that scrolls by itself where it does not fit. Each row's first cell is its heading.
 * @param {string} id
 * @param {Child[]} heads
 * @param {Child[][]} rows
 */
export function table(id, heads, rows) {
  const line = (/** @type {Child[]} */ [head, ...cells]) =>
    h("tr", {}, h("th", { scope: "row" }, head), ...cells.map((cell) => h("td", {}, cell)));
  const top = h("thead", {}, h("tr", {}, ...heads.map((head) => h("th", { scope: "col" }, head))));
  const body = h("tbody", {}, ...rows.map(line));
  return h("div", { id: `${id}-table`, class: "scroller", tabindex: "0" }, h("table", { class: "list" }, top, body));
}

/** @param {Value} value */
export const badges = (value) =>
  looks(value).map((look) => h("span", { class: "badge", title: LOOKS[look].join(": ") }, LOOKS[look][0]));
