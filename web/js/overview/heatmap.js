/** @import { Child } from "../dom.js" */
/** @import { Measure, Point, Tip } from "../types.js" */
import { keys } from "../chart/plot.js";
import { freshKey, h, swatch, variables } from "../dom.js";
import { amount, capital, count, known, looks, percent, reasons, sizeOf, spelled, workings } from "../format.js";
import { sortable } from "../table.js";
import { explain } from "../tooltip.js";

/**
 * @typedef {object} Row
 * @property {string} name
 * @property {string} title
 * @property {number | null | undefined} size Null where it is not known.
 * @property {(Point | undefined)[]} points One for each offset; none where its figure is not yet due.
 * @property {string} [colour]
 * @property {boolean} [isPooled]
 */

/**
 * A row for each cohort, or else for each value of `by`, and a column for each offset. Only groups can be sorted.
 * @param {{ name: string, by: string, period: string, measure: Measure, offsets: string[] }} layout
 * @param {Row[]} unsorted
 * @param {Child} more
 */
export function heatMap({ name, by, period, measure, offsets }, unsorted, more) {
  const digits = offsets.length > 16 ? 0 : 1;
  const first = by || "Cohort";
  const heads = [first, "Users", ...offsets.map((name) => (digits ? `${capital(period)} ${name}` : name))];
  /** @type {(at: number) => (row: Row) => string | number | null | undefined} */
  const orderOf = (at) => (row) =>
    at === 0 ? row.name : at === 1 ? row.size : sizeOf(known(row.points[at - 2]), measure);
  const columns = heads.map((head, at) => ({ head, order: by ? orderOf(at) : undefined }));
  const { heads: headings, rows } = sortable("triangle", columns, unsorted);

  // Offset 0 and ranges are far above the rest, and would leave it all one pale shade.
  const plain = offsets.map((name) => /^[1-9]\d*$/.test(name));
  const scaled = (/** @type {number} */ at) =>
    plain[at] || measure !== "rate" || offsets.length < 3 || !plain.includes(true);
  const heat = scale(
    rows.flatMap(({ points }) => points.filter((_, at) => scaled(at))),
    measure,
  );
  const textOf = (/** @type {Point | undefined} */ point) => {
    const size = sizeOf(known(point), measure);
    return measure === "rate" ? percent(size, digits) : amount(size);
  };

  const cellId = (/** @type {number} */ row, /** @type {number} */ at) => `cell-${row}-${at}`;
  const firstRow = rows.findIndex(({ points }) => points.some(Boolean));
  const tabStop = cellId(firstRow, rows[firstRow]?.points.findIndex(Boolean) ?? 0);
  const line = (/** @type {Row} */ { name, colour, size, points, isPooled }, /** @type {number} */ row) => {
    const cells = points.map((point, at) => {
      if (!point) return h("td");
      const id = cellId(row, at);
      const attributes = {
        id,
        class: ["cell", ...looks(point).map(({ key }) => key)].join(" "),
        tabindex: id === tabStop ? "0" : "-1",
      };
      return h("td", { ...attributes, style: variables({ heat: `${heat(point)}%` }) }, textOf(point));
    });
    const users = h("td", { class: "size" }, size === null ? "–" : size !== undefined && count(size));
    const heading = h("th", { scope: "row" }, colour && swatch(colour), name);
    return h("tr", { class: isPooled && "pooled" }, heading, users, ...cells);
  };
  const tips = explain(".cell", ({ id }) => {
    const [, row = 0, at = 0] = id.split("-").map(Number);
    return tipOf(rows[row], at, `${capital(period)} ${offsets[at]}`, measure);
  });

  // Each row is laid out by itself, so that those out of sight cost nothing. So they are told their widths.
  const widest = (/** @type {string[]} */ texts) => `${Math.min(24, Math.max(...texts.map((it) => it.length)))}ch`;
  const style = variables({
    names: widest([first, ...rows.map(({ name }) => name)]),
    sizes: widest(["Users", ...rows.map(({ size }) => count(size ?? 0))]),
    cells: widest([
      digits ? "100.0%" : "100%",
      ...heads.slice(2).map((head) => (by ? `${head} ↕` : head)),
      ...rows.map(({ points }) => textOf(points.findLast(known))),
    ]),
    offsets: offsets.length,
  });
  // The arrow keys move the tab stop without Preact knowing, so each drawing starts from a new table.
  const table = h(
    "table",
    { key: freshKey(), role: "grid", "aria-label": `${name} by cohort`, style, onKeyDown: moveFocus, ...tips },
    h("thead", {}, h("tr", {}, ...headings)),
    h("tbody", {}, ...rows.map(line)),
  );
  const points = rows.flatMap(({ points }) => points.flatMap((point) => point ?? []));
  const scroller = h("div", { id: "triangle", class: "scroller" }, table);
  return h("figure", { class: "heatmap" }, scroller, h("figcaption", {}, more, keys("cell", points)));
}

/**
 * @param {Row | undefined} row
 * @param {number} at
 * @param {string} name
 * @param {Measure} measure
 * @returns {Tip | undefined}
 */
function tipOf(row, at, name, measure) {
  const point = row?.points[at];
  const value = known(point);
  const lines = value ? [{ name, value: spelled(value, measure), detail: workings(value, measure) }] : [];
  return row && point && { title: row.title, lines, notes: reasons([point]) };
}

/**
 * How strongly to colour a point, from 0 to 100, among these.
 * @param {(Point | undefined)[]} points
 * @param {Measure} measure
 */
function scale(points, measure) {
  const rates = Float64Array.from(points.flatMap((point) => sizeOf(known(point), measure) ?? [])).sort();
  // One tiny cohort at 100% should not set the scale.
  const [low = 0, high = 1] = [0.02, 0.98].map((share) => rates[Math.floor(share * rates.length)]);
  return (/** @type {Point} */ point) => {
    const rate = sizeOf(known(point), measure);
    if (!rate) return 0;
    return Math.round(
      10 + 90 * (high > low ? Math.max(0, Math.min(1, (rate - low) / (high - low))) : Math.min(1, rate)),
    );
  };
}

/**
 * The table is one tab stop, and the arrow keys move within it.
 * @param {Event} event
 */
function moveFocus(event) {
  const { target } = event;
  if (!(event instanceof KeyboardEvent && target instanceof HTMLTableCellElement)) return;
  const line = target.parentElement;
  /** @type {Record<string, Element | null | undefined>} */
  const neighbours = {
    ArrowLeft: target.previousElementSibling,
    ArrowRight: target.nextElementSibling,
    ArrowUp: line?.previousElementSibling?.children[target.cellIndex],
    ArrowDown: line?.nextElementSibling?.children[target.cellIndex],
  };
  const next = neighbours[event.key];
  if (!(next instanceof HTMLElement && next.matches(".cell"))) return;
  event.preventDefault();
  [target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
}
