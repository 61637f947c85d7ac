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

/**
 * A drop-down list. It shows `current` even if that is not on offer, so it never claims another choice.
 * @param {Attributes} attributes
 * @param {Record<string, Option[]>} groups By heading, which may be empty.
 * @param {string} current
 * @param {(value: string) => void} pick
 */
export function menu(attributes, groups, current, pick) {
  // Preact leaves out a `value` that is the same as the caption. In capitals it is always written as an attribute.
  const item = (/** @type {Option} */ [value, caption]) => h("option", { VALUE: value }, caption);
  const items = Object.entries(groups).flatMap(([label, options]) => {
    return label && options.length > 0 ? h("optgroup", { label }, ...options.map(item)) : options.map(item);
  });
  const isOffered = Object.values(groups).some((options) => options.some(([value]) => value === current));
  const stranger = !isOffered && item([current, current]);
  return h(
    "select",
    { ...attributes, value: current, onChange: (/** @type {Event} */ event) => pick(entered(event)) },
    stranger,
    ...items,
  );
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
