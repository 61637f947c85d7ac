/** @import { Tip } from "./types.js" */
import { byId, h, patch, swatch } from "./dom.js";

const MARGIN = 10;

/** @type {Element | undefined} */
let owner;

/**
 * Shows the page's one tooltip beside a point of the window. Screen readers read it out as it changes.
 * @param {Element} source
 * @param {Tip} tip
 * @param {number} x
 * @param {number} y
 */
export function showTip(source, { title, lines, notes = [] }, x, y) {
  owner = source;
  const tooltip = byId("tooltip");
  const rows = lines.map(({ name, value, detail, colour }) =>
    h("tr", {}, h("th", {}, colour && swatch(colour), name), h("td", {}, value), h("td", { class: "muted" }, detail)),
  );
  patch(tooltip, h("strong", {}, title), h("table", {}, ...rows), ...notes.map((note) => h("p", {}, note)));
  const { width, height } = tooltip.getBoundingClientRect();
  const { clientWidth, clientHeight } = document.documentElement;
  const left = x + width + 2 * MARGIN < clientWidth ? x + MARGIN : Math.max(MARGIN, x - MARGIN - width);
  const top = y + height + 2 * MARGIN < clientHeight ? y + MARGIN : y - MARGIN - height;
  tooltip.style.translate = `${left + scrollX}px ${top + scrollY}px`;
}

/**
 * Scrolling moves the page under a resting mouse, which must not hide what the keyboard is reading elsewhere.
 * @param {Element} [source] When given, only its own tooltip is hidden.
 */
export function hideTip(source) {
  if (!source || source === owner) patch(byId("tooltip"));
}

/**
 * Listeners that give a tooltip to whatever is pointed at, tapped or focused inside the element that has them.
 * @param {string} selector
 * @param {(element: HTMLElement) => Tip | undefined} describe
 */
export function explain(selector, describe) {
  const parentOf = (/** @type {Event} */ event) => /** @type {Element} */ (event.currentTarget);
  const hide = (/** @type {Event} */ event) => hideTip(parentOf(event));
  const show = (/** @type {Event} */ event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    const tip = element instanceof HTMLElement && describe(element);
    if (!tip) return hide(event);
    const { left, width, bottom } = element.getBoundingClientRect();
    showTip(parentOf(event), tip, left + width / 2, bottom - MARGIN / 2);
  };
  return { onMouseMove: show, onFocusIn: show, onMouseLeave: hide, onFocusOut: hide };
}

addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
