/** @import { Child } from "../dom.js" */
/** @import { Job } from "../types.js" */
import { Component, createElement } from "../../vendor/preact.mjs";
import { h } from "../dom.js";
import { get, pathOf } from "../feed.js";
import { count } from "../format.js";
import { advice } from "../notices.js";

const REFRESH_MS = 10_000;

/**
 * What each job's card last showed, so that it does not flicker when the reader comes back to it.
 * @type {Map<string, Child>}
 */
const contents = new Map();

/**
 * Who is in each state right now. It fills itself in, so the figures never wait for the source's server.
 * @param {Job} job
 */
export const presence = (job) =>
  /** @type {Child} */ (createElement(Presence, { key: `presence of ${job.name}`, job }));

class Presence extends /** @type {typeof Component<{ job: Job }>} */ (Component) {
  /** @type {number | undefined} */
  timer;

  componentDidMount() {
    this.timer = setInterval(() => document.hidden || this.refresh(), REFRESH_MS);
    this.refresh();
  }

  componentWillUnmount() {
    clearInterval(this.timer);
  }

  async refresh() {
    const { job } = this.props;
    const trouble = (/** @type {unknown} */ error) => h("p", { class: "muted" }, ...advice(error));
    contents.set(job.name, await get(pathOf(job, "presence")).then(states, trouble));
    this.forceUpdate();
  }

  render() {
    const content = contents.get(this.props.job.name);
    const about = h("p", { class: "muted" }, "All users by presence, whatever the range and filter.");
    const heading = h("div", {}, h("h2", { id: "presence-title" }, "Right now"), about);
    const attributes = { id: "presence", class: "card", "aria-labelledby": "presence-title", hidden: !content };
    return h("section", attributes, content && heading, content);
  }
}

/** @param {Record<string, number>} counts */
function states(counts) {
  const items = Object.entries(counts).map(([state, users]) =>
    h("div", {}, h("dt", { class: "muted" }, state), h("dd", { class: "value" }, count(users))),
  );
  return h("dl", {}, ...items);
}
