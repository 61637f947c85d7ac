/** @import { VNode } from "../vendor/preact.mjs" */
import { createElement, render } from "../vendor/preact.mjs";

export { createRef } from "../vendor/preact.mjs";

// Views describe their elements, and Preact brings the page into line with them. This file adds what the page needs
// beyond that: a field is left alone while the reader types in it, and the keyboard's focus survives a redrawing.

/** @typedef {VNode | string | false | null | undefined} Child */
/** @typedef {Record<string, string | boolean | symbol | object | undefined | ((event: Event) => void)>} Attributes */

/**
 * Describes an element. Strings become text nodes, so no name in the data is ever read as markup.
 * An element's id is also its key, so it stays the same element when its neighbours come and go.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 * @returns {VNode}
 */
export const h = (tag, attributes = {}, ...children) =>
  /** @type {VNode} */ (createElement(tag, { key: attributes.id, ...attributes }, ...children));

/**
 * A sentence of the server's, in which commands and parameters stand between backticks.
 * @param {string} text
 */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** A key that no other element has had. It suits an element whose state must not outlive one drawing. */
export const freshKey = () => Symbol();

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {Event} event Of a field or a list. */
export const entered = (event) => /** @type {HTMLInputElement} */ (event.currentTarget).value;

/** @type {EventTarget | null} */
let typedIn = null;

/**
 * Whether the reader has typed in this field and not yet left it or pressed Enter.
 * @param {EventTarget | null} field
 */
export const isTypedIn = (field) => field === typedIn;

export function endTyping() {
  typedIn = null;
}

const noteKey = (/** @type {KeyboardEvent} */ { key, target }) => {
  if (key === "Enter") endTyping();
  else if (/^(\S|Backspace|Delete|ArrowUp|ArrowDown|Unidentified)$/.test(key)) typedIn = target;
};
addEventListener("keydown", noteKey, true);
addEventListener("paste", ({ target }) => {
  typedIn = target;
});
addEventListener("blur", endTyping, true);

/**
 * A field that shows `value`, except while the reader is typing in it. Its `defaultValue` is what the edit began from.
 * @param {Attributes} attributes
 */
export function input({ value, ...attributes }) {
  const busy = typedIn instanceof HTMLInputElement && typedIn.id === attributes.id && typedIn;
  return h("input", { ...attributes, defaultValue: busy ? busy.defaultValue : value, value: busy ? undefined : value });
}

let isDrawing = false;

/**
 * Brings an element's content up to date in place, so that an open list stays open and a caret stays put.
 * @param {Element} parent
 * @param {...Child} children
 */
export function patch(parent, ...children) {
  const wasDrawing = isDrawing;
  isDrawing = true;
  try {
    render(children, parent);
  } finally {
    isDrawing = wasDrawing;
  }
}

// A browser may report a field that is taken out of the page as changed and left. The reader did neither, and acting
// on it would start one drawing in the middle of another.
for (const name of ["blur", "change"]) {
  addEventListener(
    name,
    (event) => isDrawing && event.target instanceof HTMLInputElement && event.stopPropagation(),
    true,
  );
}

/** The id of what had the focus when it was taken out of the page. */
let lostFocus = "";

/**
 * Runs a redrawing without losing the keyboard's place, even if what had it comes back only in a later one.
 * @param {() => void} redraw
 */
export function keepingFocus(redraw) {
  if (document.activeElement !== document.body) lostFocus = document.activeElement?.id ?? "";
  redraw();
  if (lostFocus && document.activeElement === document.body) {
    document.getElementById(lostFocus)?.focus({ preventScroll: true });
  }
}

addEventListener("pointerdown", () => {
  lostFocus = "";
});

/**
 * A `style` that sets variables for the style sheet. The page's policy forbids a style given as text.
 * @param {Record<string, string | number>} values
 */
export const variables = (values) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [`--${name}`, String(value)]));

/** @param {string} colour The name of a CSS variable, or `#rrggbb`. */
export const paintOf = (colour) => (colour.startsWith("--") ? `var(${colour})` : colour);

/** @param {string} colour */
export const swatch = (colour) => h("span", { class: "swatch", style: variables({ paint: paintOf(colour) }) });
