/** @import { Job, Names, State } from "../types.js" */
import { chosen, toJob, toTab } from "../choices.js";
import { link, picker } from "../controls.js";
import { h } from "../dom.js";
import { filterMenu } from "../explore/filter.js";
import { capital } from "../format.js";
import { segmentsOf, tabsOf } from "../state.js";
import { freshness } from "./health.js";
import { rangePickers } from "./range.js";

/**
 * Another job can be picked even when nothing is known of this one.
 * @param {Job[]} jobs
 * @param {Job | undefined} job
 * @param {State | undefined} state
 * @param {boolean} isCutOff
 */
export function header(jobs, job, state, isCutOff) {
  const current = job?.name ?? chosen("job");
  const choice = { name: "job", label: "Job", options: jobs.map(({ name }) => name), current };
  const heading = h("h1", { title: current }, picker(choice, String, toJob) || current || "bitcohort");
  const title = h("div", { id: "title" }, heading, freshness(state?.health, isCutOff));
  if (!state || state.health.newest === null) return [title];
  return [title, state.names && tabs(state, state.names), users(state), rangePickers(state)];
}

/**
 * @param {State} state
 * @param {Names} names
 */
function tabs(state, names) {
  const links = tabsOf(names).map((tab) => {
    const attributes = { id: `view-${tab}`, "aria-current": tab === state.tab ? "page" : undefined };
    return link(attributes, toTab(tab === "overview" ? "" : tab), capital(tab));
  });
  return h("nav", { id: "tabs", "aria-label": "Views" }, ...links);
}

/** @param {State} state */
function users(state) {
  const { job, names, segment, tab } = state;
  const segments = { name: "segment", label: "Segment", options: segmentsOf(job), current: segment };
  const options = [...(tab === "compare" ? [] : [""]), ...(names?.dimensions.map(({ name }) => name) ?? [])];
  const breakdowns = { name: "by", label: "Breakdown", options, current: state.by };
  const breakdown = (/** @type {string} */ by) => (by ? `By ${by}` : "No breakdown");
  return h(
    "div",
    { id: "users", class: "controls", role: "group", "aria-label": "Which users" },
    picker(segments, (name) => name || "All users") || (segment && h("b", {}, segment)),
    names && filterMenu(names, state.filter),
    names && tab !== "drivers" && picker(breakdowns, breakdown, (by) => ({ by, against: "" })),
  );
}
