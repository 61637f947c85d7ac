/** @import { View } from "../types.js" */
import { chosenAmong } from "../choices.js";
import { switcher } from "../controls.js";
import { calendarPeriods, GROWTH_METRICS, where } from "./figures.js";
import { trend } from "./trends.js";

const PARTS = [
  { metric: "retained", name: "Retained", colour: "--blue" },
  { metric: "resurrected", name: "Resurrected", colour: "--sky" },
  { metric: "new", name: "New", colour: "--green" },
  { metric: "churned", name: "Churned", colour: "--orange", below: true },
];

/** @param {View} view */
function periodChoice({ outline, from, to }) {
  const options = calendarPeriods(outline.series.filter(({ metric }) => GROWTH_METRICS.includes(metric)));
  const current = chosenAmong("growth", options, to - from > 400 ? "month" : to - from > 45 ? "week" : "day");
  return { name: "growth", label: "Growth by", options, current };
}

/** @param {View} view */
export function growth(view) {
  const choice = periodChoice(view);
  const period = choice.current;
  const about = "Who stayed, came back, joined and left.";
  const heading = { id: "growth", title: "Growth accounting", about, controls: [switcher(choice)], variant: [period] };
  const lines = PARTS.flatMap(({ metric, ...part }) =>
    where(view.outline.series, { metric, period }).map((track) => ({ ...part, track })),
  );
  return period && trend(view, heading, { period, measure: "users", lines, kind: "bar" });
}

/** @param {View} view */
export function quickRatio(view) {
  const period = periodChoice(view).current;
  const about = `Users who joined or came back in a ${period}, for each who left. Above 1, the product grows.`;
  const heading = { id: "quick-ratio", title: "Quick ratio", about, variant: [period] };
  const lines = where(view.outline.series, { metric: "quick_ratio", period }).map((track) => ({
    name: heading.title,
    track,
  }));
  return period && trend(view, heading, { period, measure: "ratio", lines, leads: true });
}
