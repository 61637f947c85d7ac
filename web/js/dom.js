/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | boolean | undefined | ((event: Event) => void)>} Attributes */

/** @type {WeakMap<Element, Attributes>} */
const given = new WeakMap();

/**
 * Builds an element. Strings become text nodes, so no name in the data is ever read as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes Functions are listeners.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  dress(element, attributes);
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @param {Element} element
 * @param {Attributes} attributes
 */
function dress(element, attributes) {
  for (const [name, value] of Object.entries(given.get(element) ?? {})) {
    if (typeof value === "function") element.removeEventListener(name, value);
    else if (!attributes[name] && attributes[name] !== "") element.removeAttribute(name);
  }
  for (const [name, value] of Object.entries(attributes)) {
    const text = value === true ? "" : value;
    if (typeof text === "function") element.addEventListener(name, text);
    else if (typeof text === "string" && element.getAttribute(name) !== text) element.setAttribute(name, text);
  }
  given.set(element, attributes);
}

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
 * Brings an element's content up to date in place, so that an open list stays open and a caret stays put.
 * @param {Element} parent
 * @param {...Child} children
 */
export function patch(parent, ...children) {
  const wanted = children.flatMap((child) => (typeof child === "string" ? new Text(child) : child || []));
  const ids = new Set(wanted.map(idOf));
  for (const old of [...parent.children]) if (old.id && !ids.has(old.id)) old.remove();
  for (const [at, fresh] of wanted.entries()) {
    const old = parent.childNodes[at];
    if (old?.nodeName === fresh.nodeName && idOf(old) === idOf(fresh)) update(old, fresh);
    else if (old && !idOf(old) && !idOf(fresh)) old.replaceWith(fresh);
    else parent.insertBefore(fresh, old ?? null);
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.id : "");

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const { value } = /** @type {HTMLInputElement} */ (fresh);
  const attributes = given.get(fresh) ?? {};
  const isBusy = old instanceof HTMLInputElement && isTypedIn(old);
  dress(old, isBusy ? { ...attributes, value: given.get(old)?.value } : attributes);
  patch(old, ...fresh.childNodes);
  const isField = old instanceof HTMLInputElement || old instanceof HTMLSelectElement;
  if (isField && !isBusy && old.value !== value) old.value = value;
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
 * Replaces an element's content. What had been scrolled is scrolled as far again.
 * @param {HTMLElement} parent
 * @param {...Child} children
 */
export function refill(parent, ...children) {
  const places = [...parent.querySelectorAll(".scroller[id]")].map(({ id, scrollLeft, scrollTop }) => {
    return { id, left: scrollLeft, top: scrollTop };
  });
  keepingFocus(() => parent.replaceChildren(...children.flatMap((child) => child || [])));
  for (const { id, left, top } of places) if (left || top) document.getElementById(id)?.scrollTo(left, top);
}

/**
 * Sets variables for the style sheet. The page's policy forbids `style` attributes.
 * @template {HTMLElement} Styled
 * @param {Styled} element
 * @param {Record<string, string | number>} variables
 */
export function styled(element, variables) {
  for (const [name, value] of Object.entries(variables)) element.style.setProperty(`--${name}`, String(value));
  return element;
}

/** @param {string} colour The name of a CSS variable, or `#rrggbb`. */
export const paintOf = (colour) => (colour.startsWith("--") ? `var(${colour})` : colour);

/** @param {string} colour */
export const swatch = (colour) => styled(h("span", { class: "swatch" }), { paint: paintOf(colour) });
