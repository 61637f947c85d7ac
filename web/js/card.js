/** @import { Sheet } from "./csv.js" */
/** @import { Child } from "./dom.js" */
/** @import { State } from "./types.js" */
import { download } from "./csv.js";
import { isoDate } from "./dates.js";
import { h, withCode } from "./dom.js";
import { explanation, looks } from "./format.js";

/**
 * @typedef {object} Heading
 * @property {string} id
 * @property {string} title
 * @property {string} about
 * @property {string[]} [warnings] The server's, about the question.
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
export function card(state, { id, title, about, warnings = [], controls = [], variant = [] }, sheet, content) {
  const click = () => download(fileName(state, [id, ...variant]), sheet);
  const save = h(
    "button",
    { id: `${id}-csv`, class: "csv saves", "aria-label": `Download ${title} as CSV`, onClick: click },
    "CSV",
  );
  const filled = sheet.rows.length > 0;
  return h(
    "section",
    { id, class: "card", "aria-labelledby": `${id}-title` },
    h(
      "header",
      {},
      h("div", {}, h("h2", { id: `${id}-title` }, title), h("p", { class: "muted" }, ...withCode(about))),
      controls.some(Boolean) && h("div", { class: "controls" }, ...controls),
      filled && save,
    ),
    ...warnings.map((text) => h("p", { class: "warning" }, ...withCode(text))),
    ...(filled ? content() : [h("p", { class: "empty" }, "There are no figures for these dates.")]),
  );
}

/** @param {Parameters<typeof looks>[0]} value */
export const badges = (value) =>
  looks(value).map((look) => h("span", { class: "badge", title: explanation(look) }, look.name));
