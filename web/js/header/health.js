/** @import { Child } from "../dom.js" */
/** @import { Health, State } from "../types.js" */
import { longDate, overlap, spanName } from "../dates.js";
import { h } from "../dom.js";
import { ago, counted } from "../format.js";
import { advice, code } from "../notices.js";

/** Few questions read further than this outside their range. */
const QUESTION_REACH_DAYS = 90;

/**
 * Last night's run may not be due yet, so one day is no delay.
 * @param {Health} health
 */
const lateDays = ({ overdue }) => (overdue && overdue.last > overdue.first ? overdue : null);

/**
 * The last day on show that has data: a report may be asked to end on one that has none.
 * @param {Health} health
 */
function lastWithData({ dates: { last }, newest, gaps }) {
  const gap = gaps.find((gap) => last !== newest && overlap(gap, { first: last, last }));
  return gap ? gap.first - 1 : last;
}

/**
 * @param {Health | undefined} health
 * @param {boolean} isCutOff
 */
export function freshness(health, isCutOff) {
  if (!health) return isCutOff && h("p", { id: "freshness", class: "stale" }, "Cannot be read");
  const { newest, overdue, gaps, lastSuccess, failure, running } = health;
  const behind = newest === null ? 0 : Math.max(newest, overdue?.last ?? 0, gaps.at(-1)?.last ?? 0) - newest;
  const facts = [
    newest === null ? "No data yet" : `Data to ${longDate(lastWithData(health))}`,
    behind > 0 && `${counted(behind, "day")} behind`,
    lastSuccess && `updated ${ago(lastSuccess)}`,
    failure && "the last run failed",
    running && "a run is in progress",
    isCutOff && "cannot be read now",
  ];
  const isWhole = newest !== null && !gaps.some(({ last }) => last >= newest) && !lateDays(health);
  const look = isWhole && !failure && !isCutOff ? "fresh" : "stale";
  return h("p", { id: "freshness", class: look }, facts.filter(Boolean).join(" · "));
}

/**
 * What the reader should know before trusting the page.
 * @param {State} state
 * @param {unknown} outage
 */
export function warnings({ health, from, to, remarks, tab }, outage) {
  const { newest, failure } = health;
  const margin = tab === "overview" ? 0 : QUESTION_REACH_DAYS;
  // No range can reach the days after the newest, so one that ends on it stands for them.
  const reach = { first: from - margin, last: to >= (newest ?? to) ? Infinity : to + margin };
  const gaps = health.gaps.filter((gap) => overlap(gap, reach));
  const named = gaps.slice(-3).map(spanName).join("; ");
  const others = gaps.length > 3 ? ` and ${counted(gaps.length - 3, "earlier gap")}` : "";
  const late = newest !== null && lateDays(health);
  /** @type {(Child[] | false | null | "")[]} */
  const all = [
    !!outage && ["These figures may be out of date. ", ...advice(outage)],
    failure && ["The last run failed. ", code("bitcohort check"), " helps to mend it. ", h("samp", {}, failure)],
    late && [`No run has published ${spanName(late)}. Check that the job’s schedule is running.`],
    gaps.length > 0 && [`Data is missing for ${named}${others}. Figures that read it are left out or marked partial.`],
  ];
  return [
    ...all.map((text) => text && h("p", { class: "warning" }, ...text)),
    remarks.length > 0 && h("p", { id: "remarks", role: "status" }, remarks.join(" ")),
  ];
}
