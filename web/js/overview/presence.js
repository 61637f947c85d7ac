/** @import { Job } from "../types.js" */
import { h, refill } from "../dom.js";
import { get, pathOf } from "../feed.js";
import { count } from "../format.js";
import { advice } from "../notices.js";

const REFRESH_MS = 10_000;

/**
 * Kept from one drawing of the page to the next, so that picking a range does not make it flicker.
 * @type {Map<string, HTMLElement>}
 */
const cards = new Map();

/**
 * Who is in each state right now. It fills itself in, so the figures never wait for the source's server.
 * @param {Job} job
 */
export function presence(job) {
  const known = cards.get(job.name);
  if (known) return known;
  const card = h("section", { id: "presence", class: "card", "aria-labelledby": "presence-title", hidden: true });
  cards.set(job.name, card);
  setInterval(() => card.isConnected && !document.hidden && update(), REFRESH_MS);
  const update = () =>
    get(pathOf(job, "presence")).then(
      (counts) => fill(card, states(counts)),
      (error) => fill(card, h("p", { class: "muted" }, ...advice(error))),
    );
  update();
  return card;
}

/**
 * @param {HTMLElement} card
 * @param {HTMLElement} content
 */
function fill(card, content) {
  const about = h("p", { class: "muted" }, "All users by presence, whatever the range and filter.");
  refill(card, h("div", {}, h("h2", { id: "presence-title" }, "Right now"), about), content);
  card.hidden = false;
}

/** @param {Record<string, number>} counts */
function states(counts) {
  const items = Object.entries(counts).map(([state, users]) =>
    h("div", {}, h("dt", { class: "muted" }, state), h("dd", { class: "value" }, count(users))),
  );
  return h("dl", {}, ...items);
}
