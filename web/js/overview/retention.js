/** @import { Figure, Measure, View } from "../types.js" */
import { card } from "../card.js";
import { chosenAmong } from "../choices.js";
import { picker, switcher } from "../controls.js";
import { dayOf, longDate } from "../dates.js";
import { h } from "../dom.js";
import { capital } from "../format.js";
import { cohortTable, POOLING } from "./cohorts.js";
import { customName, where } from "./figures.js";
import { cohortName, keyOffsets, offsetName, offsetsOf, retentionChoices } from "./offsets.js";
import { trend } from "./trends.js";

/** @param {View} view */
export function retention(view) {
  const { outline, groups } = view;
  const { cohorts, periods } = retentionChoices(view, outline);
  const [cohort, period] = [cohorts.current, periods.current];
  if (!period) return false;
  const figures = where(view.figures, { metric: "retention", period, cohort });
  // Only a report that was made with `--sum` has lifetime values.
  const options = [...(figures.some((figure) => "lifetime_value" in figure) ? ["lifetime_value"] : []), "rate"];
  const measure = /** @type {Measure} */ (chosenAmong("measure", options));
  const measures = { name: "measure", label: "Show", options, current: measure };
  const [title, about] =
    measure === "rate"
      ? ["Retention", `The share of each ${period}’s cohort who came back on a later ${period}.`]
      : ["Lifetime value", `What each ${period}’s cohort has brought so far, for each of its users.`];
  const heading = {
    id: "retention",
    title,
    about: `${about} ${POOLING}`,
    controls: [switcher(measures, customName), picker(cohorts, cohortName), switcher(periods)],
    variant: [cohort, period],
  };
  const columns = offsetsOf(outline.series, cohort, period);
  const table = { id: heading.id, name: heading.title, period, measure, outline, columns, figures, groups };
  const { sheet, content } = cohortTable(view, table);
  return card(view, heading, sheet, () => [...content(), cohort === "new" && firstCohortsNote(view, figures)]);
}

/**
 * Shown near the start of history, where older users pass for new ones.
 * @param {View} view
 * @param {Figure[]} figures
 */
function firstCohortsNote({ job }, figures) {
  const since = dayOf(job.since);
  const note = `New means first seen by this job, so the first cohorts hold everyone who came before ${longDate(since)}.`;
  const isMixed = figures.some(({ caveat, date }) => caveat === "older_users" && dayOf(date) <= since + 30);
  return isMixed && h("p", { class: "note" }, note);
}

/** @param {View} view */
export function retentionOverTime(view) {
  const { cohorts, periods } = retentionChoices(view, view.outline);
  const [cohort, period] = [cohorts.current, periods.current];
  const about = `${cohortName(cohort)} who came back, by the ${period} of their cohort.`;
  const heading = { id: "returns", title: "Retention over time", about, variant: [cohort, period] };
  const lines = keyOffsets(view.outline.series, cohort, period).map((track) => {
    return { name: `${capital(period)} ${offsetName(track)}`, track };
  });
  return trend(view, heading, { period, measure: "rate", lines });
}
