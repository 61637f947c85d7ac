/** @import { Attributes, Child } from "./dom.js" */
/** @import { Choices } from "./types.js" */
import { choose, urlWith } from "./choices.js";
import { entered, h } from "./dom.js";
import { capital } from "./format.js";

/** @typedef {{ name: string, label: string, options: string[], current: string }} Choice */
/** @typedef {[value: string, caption: string]} Option */

/**
 * A row of buttons, one of them pressed.
 * @param {Choice} choice
 * @param {(option: string) => string} [caption]
 * @param {Choices} [also] Other choices that picking one resets.
 */
export function switcher({ name, label, options, current }, caption = capital, also = {}) {
  const buttons = options.map((option) => {
    const click = () => choose({ ...also, [name]: option });
    return h(
      "button",
      { id: `${name}-${option}`, "aria-pressed": String(option === current), onClick: click },
      caption(option),
    );
  });
  return options.length > 1 && h("div", { class: "switcher", role: "group", "aria-label": label }, ...buttons);
}

/**
 * A drop-down list of one choice.
 * @param {Choice} choice
 * @param {(option: string) => string} [caption]
 * @param {(option: string) => Choices} [changes]
 */
export function picker({ name, label, options, current }, caption = String, changes = (it) => ({ [name]: it })) {
  const items = options.map((option) => /** @type {Option} */ ([option, caption(option)]));
  const pick = (/** @type {string} */ option) => choose(changes(option));
  const isChoice = options.length > 1 || (options.length > 0 && !options.includes(current));
  return isChoice && menu({ id: `pick-${name}`, "aria-label": label }, { "": items }, current, pick);
}

// Preact leaves out a `value` that is the same as the caption. In capitals it is always written as an attribute.
const item = (/** @type {Option} */ [value, caption]) => h("option", { VALUE: value }, caption);

/** @param {Record<string, Option[]>} groups */
const itemsOf = (groups) =>
  Object.entries(groups).flatMap(([label, options]) => {
    return label && options.length > 0 ? h("optgroup", { label }, ...options.map(item)) : options.map(item);
  });

/**
 * A drop-down list. It shows `current` even if that is not on offer, so it never claims another choice.
 * @param {Attributes} attributes
 * @param {Record<string, Option[]>} groups By heading, which may be empty.
 * @param {string} current
 * @param {(value: string) => void} pick
 */
export function menu(attributes, groups, current, pick) {
  const isOffered = Object.values(groups).some((options) => options.some(([value]) => value === current));
  const stranger = !isOffered && item([current, current]);
  return h(
    "select",
    { ...attributes, value: current, onChange: (/** @type {Event} */ event) => pick(entered(event)) },
    stranger,
    ...itemsOf(groups),
  );
}

/**
 * The list of `adder` whose entries the keyboard is moving through while it is closed.
 * @type {EventTarget | null}
 */
let browsed = null;

/**
 * An open list keeps its keys to itself, so the page never sees this one let go.
 * @param {KeyboardEvent} event
 */
const opensList = (event) => event.altKey || event.key === "F4" || (event.key === " " && !entered(event));

/**
 * A list that adds what is picked from it. A closed list reports a change at each arrow key and letter, so an entry
 * that the keyboard has reached is added only by Enter.
 * @param {string} id
 * @param {string} caption
 * @param {Record<string, Option[]>} groups
 * @param {(value: string) => void} add
 */
export function adder(id, caption, groups, add) {
  const reset = (/** @type {Event} */ { currentTarget: list }) => {
    browsed = null;
    if (list instanceof HTMLSelectElement) list.value = "";
  };
  const take = (/** @type {Event} */ event) => {
    const value = entered(event);
    reset(event);
    if (value) add(value);
  };
  const keydown = (/** @type {Event} */ event) => {
    if (!(event instanceof KeyboardEvent)) return;
    if (event.key === "Escape") reset(event);
    else if (event.key !== "Enter") browsed = opensList(event) ? null : event.currentTarget;
    else if (entered(event)) {
      event.preventDefault();
      take(event);
    } else browsed = null;
  };
  const listeners = {
    onKeyDown: keydown,
    onKeyUp: () => {
      browsed = null;
    },
    onChange: (/** @type {Event} */ event) => browsed === event.currentTarget || take(event),
    onPointerDown: reset,
    onBlur: reset,
  };
  const attributes = { id, class: "add", "aria-label": caption.slice(2), ...listeners };
  return h("select", attributes, item(["", caption]), ...itemsOf(groups));
}

/**
 * A link to another view, which can also be copied or opened in a new tab.
 * @param {Attributes} attributes
 * @param {Choices} changes
 * @param {...Child} content
 */
export function link(attributes, changes, ...content) {
  const click = (/** @type {Event} */ event) => {
    if (event instanceof MouseEvent && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
    event.preventDefault();
    choose(changes);
  };
  return h("a", { ...attributes, href: urlWith(changes), onClick: click }, ...content);
}
