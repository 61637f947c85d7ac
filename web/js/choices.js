/** @import { Choices } from "./types.js" */

// Everything that the reader picks lives in the URL, so a view can be bookmarked and sent.

// A page opened from a file or an attachment may not be allowed to change its query.
const part = location.protocol.startsWith("http") ? "search" : "hash";
const choices = () => new URLSearchParams(location[part].slice(1));

/** @param {string} name */
export const chosen = (name) => choices().get(name) ?? "";

/** @param {string} name */
export const allChosen = (name) => choices().getAll(name);

/**
 * The reader's choice if it is on offer, else the default if that is, else the first.
 * @param {string} name
 * @param {string[]} options
 * @param {string} [preferred]
 */
export const chosenAmong = (name, options, preferred = "") =>
  [chosen(name), preferred].find((value) => value && options.includes(value)) ?? options[0] ?? "";

/** @param {Choices} changes */
export function urlWith(changes) {
  const [url, all] = [new URL(location.href), choices()];
  for (const [name, value] of Object.entries(changes)) {
    if (value && typeof value === "string") all.set(name, value);
    else all.delete(name);
    if (Array.isArray(value)) for (const each of value) all.append(name, each);
  }
  url[part] = all.toString();
  return url.href;
}

/**
 * Changes the URL to match what the page shows already. Back skips it.
 * @param {Choices} changes
 */
export const note = (changes) => history.replaceState(null, "", urlWith(changes));

/**
 * Changes the URL, and has the page follow it.
 * @param {Choices} changes
 * @param {{ amend?: boolean }} [how] To amend is to go on with the last choice, so that Back undoes both.
 */
export function choose(changes, { amend = false } = {}) {
  const url = urlWith(changes);
  if (url !== location.href) history[amend ? "replaceState" : "pushState"](null, "", url);
  dispatchEvent(new Event("choice"));
}

/** These hold in every tab. Any other choice belongs to the tab that it was made in. */
const SHARED = ["job", "view", "segment", "where", "by", "range", "from", "to", "asof"];
const ownNames = () => [...choices().keys()].filter((name) => !SHARED.includes(name));
const placeOf = (/** @type {string} */ view) => JSON.stringify([chosen("job"), view]);

/**
 * Each tab's own choices when the reader was last there.
 * @type {Map<string, Choices>}
 */
const ownChoices = new Map();

export function rememberOwnChoices() {
  ownChoices.set(placeOf(chosen("view")), Object.fromEntries(ownNames().map((name) => [name, allChosen(name)])));
}

/**
 * The changes that take the page to a tab as the reader left it, or else with `own` choices.
 * @param {string} view Empty for the overview, which always follows the newest day.
 * @param {Choices} [own]
 * @returns {Choices}
 */
export function toTab(view, own = view === chosen("view") ? undefined : (ownChoices.get(placeOf(view)) ?? {})) {
  const cleared = own && Object.fromEntries(ownNames().map((name) => [name, ""]));
  return { ...cleared, ...own, view, ...(view ? {} : { asof: "" }) };
}

/**
 * The changes that take the page to a job with nothing else chosen but the dates.
 * @param {string} job
 * @returns {Choices}
 */
export function toJob(job) {
  const others = [...choices().keys()].filter((name) => !["range", "from", "to"].includes(name));
  return { ...Object.fromEntries(others.map((name) => [name, ""])), job };
}
