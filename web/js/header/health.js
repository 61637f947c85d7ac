/** @import { Child } from "../dom.js" */
/** @import { Health, State } from "../types.js" */
import { link } from "../controls.js";
import { longDate, overlap, spanName } from "../dates.js";
import { h, withCode } from "../dom.js";
import { ago, counted } from "../format.js";
import { advice } from "../notices.js";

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
  const { newest, days_behind: behind, last_success: lastSuccess } = health;
  const facts = [
    newest === null ? "No data yet" : `Data to ${longDate(lastWithData(health))}`,
    behind > 0 && `${counted(behind, "day")} behind`,
    lastSuccess && `updated ${ago(lastSuccess)}`,
    health.failed && "the last run failed",
    health.running && "a run is in progress",
    isCutOff && "cannot be read now",
  ];
  const look = health.well && !isCutOff ? "fresh" : "stale";
  return h("p", { id: "freshness", class: look }, facts.filter(Boolean).join(" · "));
}

/**
 * The job's gaps that lie in the range.
 * @param {State} state
 */
function missingDays({ health, from, to }) {
  // No range can reach the days after the newest, so one that ends on it stands for them.
  const reach = { first: from, last: to >= (health.newest ?? to) ? Infinity : to };
  const gaps = health.gaps.filter((gap) => overlap(gap, reach));
  const named = gaps.slice(-3).map(spanName).join("; ");
  const others = gaps.length > 3 ? ` and ${counted(gaps.length - 3, "earlier gap")}` : "";
  return (
    gaps.length > 0 && [`Data is missing for ${named}${others}. Figures that read it are left out or marked partial.`]
  );
}

/**
 * What the reader should know before trusting the page. A question's own warnings stand with its answer.
 * @param {State} state
 * @param {unknown} outage
 */
export function warnings(state, outage) {
  const { job, health, asOf } = state;
  /** @type {(Child[] | false)[]} */
  const all = [
    !!outage && ["These figures may be out of date. ", ...advice(outage)],
    ...health.warnings.map(({ text, detail }) => [...withCode(text), detail && h("samp", {}, detail)]),
    missingDays(state),
  ];
  const newer = asOf < health.dates.last && [
    `This answer reads the data up to ${longDate(asOf)}, as when it was first asked. `,
    link({ id: "newest-data" }, { asof: "" }, "Use the newest data"),
  ];
  const texts = [job.sentence || [], state.remarks].flat();
  const remarks = [...texts.flatMap((text) => withCode(`${text} `)), ...(newer || [])];
  return [
    ...all.map((text) => text && h("p", { class: "warning" }, ...text)),
    remarks.length > 0 && h("p", { id: "remarks", role: "status" }, ...remarks),
  ];
}
