/** @import { Child } from "./dom.js" */
import { allChosen, choose } from "./choices.js";
import { h } from "./dom.js";

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} head
 * @property {(item: Item) => Child} cell
 * @property {(item: Item) => number | string | null | undefined} [order] What a click on its head sorts by.
 * @property {boolean} [isWords] It is aligned left.
 */

const byName = new Intl.Collator("en", { numeric: true }).compare;

/**
 * A table's heads, which sort it when they are clicked, and its items in that order.
 * The URL keeps the order as `sort=ID:HEAD:DIRECTION`.
 * @template Item
 * @param {string} id
 * @param {Omit<Column<Item>, "cell">[]} columns
 * @param {Item[]} items
 */
export function sortable(id, columns, items) {
  const sorts = allChosen("sort");
  const directionOf = (/** @type {(typeof columns)[0]} */ { head, order }) =>
    order && ["ascending", "descending"].find((direction) => sorts.includes(`${id}:${head}:${direction}`));
  const heads = columns.map((column, at) => {
    const { head, order } = column;
    const direction = directionOf(column);
    // Names start from A, and numbers from the largest.
    const isAscendingNext = direction ? direction === "descending" : at === 0 || column.isWords;
    const next = `${id}:${head}:${isAscendingNext ? "ascending" : "descending"}`;
    const click = () => choose({ sort: [...sorts.filter((sort) => !sort.startsWith(`${id}:`)), next] });
    const caption = order
      ? h("button", { id: `${id}-sort-${at}`, title: `Sort by ${head}`, onClick: click }, head)
      : head;
    return h("th", { scope: "col", class: column.isWords && "words", "aria-sort": direction }, caption);
  });
  const key = columns.find(directionOf);
  return { heads, rows: key?.order ? sorted(items, key.order, directionOf(key) === "ascending" ? 1 : -1) : items };
}

/**
 * A table that scrolls by itself where it does not fit. Each row's first cell is its heading.
 * @template Item
 * @param {string} id
 * @param {Column<Item>[]} columns
 * @param {Item[]} items
 */
export function table(id, columns, items) {
  const { heads, rows } = sortable(id, columns, items);
  const line = (/** @type {Item} */ item) => {
    const cells = columns.map(({ cell, isWords }, at) =>
      at === 0 ? h("th", { scope: "row" }, cell(item)) : h("td", { class: isWords && "words" }, cell(item)),
    );
    return h("tr", {}, ...cells);
  };
  const parts = [h("thead", {}, h("tr", {}, ...heads)), h("tbody", {}, ...rows.map(line))];
  return h("div", { id: `${id}-table`, class: "scroller", tabindex: "0" }, h("table", { class: "list" }, ...parts));
}

/**
 * Items with nothing to sort by come last in either direction.
 * @template Item
 * @param {Item[]} items
 * @param {NonNullable<Column<Item>["order"]>} order
 * @param {1 | -1} sign
 */
function sorted(items, order, sign) {
  return items.toSorted((one, other) => {
    const [a, b] = [order(one) ?? null, order(other) ?? null];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return sign * (typeof a === "string" ? byName(a, String(b)) : a - Number(b));
  });
}

/**
 * A cell of two lines.
 * @param {Child} main
 * @param {...Child} detail
 */
export const stacked = (main, ...detail) =>
  h("span", { class: "reading" }, h("span", {}, main), h("small", {}, ...detail));
