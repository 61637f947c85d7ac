/** @import { Figure, Plot, State, View } from "../types.js" */
import { card, table } from "../card.js";
import { numberAxis } from "../chart/axes.js";
import { figureOf } from "../chart/plot.js";
import { chosenAmong } from "../choices.js";
import { picker, switcher } from "../controls.js";
import { figureSheet } from "../csv.js";
import { dayOf, isoDate, longDate } from "../dates.js";
import { count, counts, percent } from "../format.js";
import { groupName, MOST_LINES, moreGroupsNote } from "../groups.js";
import { distinct, sum, where, windowDays, windows } from "./figures.js";
import { lead } from "./trends.js";

/**
 * The window, and the newest date in the range that has its histogram.
 * @param {State} state
 * @param {Figure[]} published
 */
export function histogramChoices({ from }, published) {
  const all = where(published, { metric: "days_active" });
  const options = windows(all);
  const current = chosenAmong("window", options, "28d");
  const dates = distinct(where(all, { period: current }), "date").filter((date) => date >= isoDate(from));
  return { name: "window", label: "Window", options, current, date: dates.sort().at(-1) };
}

/** @param {View} view */
export function daysActive(view) {
  const choice = histogramChoices(view, view.published);
  const { current: period, date } = choice;
  if (!period) return false;
  const length = windowDays(period);
  const positions = Array.from({ length }, (_, index) => index + 1);
  const options = positions.map(String);
  // Five days a week.
  const current = chosenAmong("heavy", options, String(Math.ceil((length * 5) / 7)));
  const figures = where(view.figures, { metric: "days_active", period, date });
  const heading = {
    id: "days-active",
    title: "Days active",
    about: `How often users came in ${date ? `the ${length} days to ${longDate(dayOf(date))}` : "a window"}.`,
    controls: [
      picker({ name: "heavy", label: "Heavy users", options, current }, (n) => `Heavy: ${n}+ days`),
      switcher(choice, (option) => `${windowDays(option)} days`, { heavy: "" }),
    ],
    variant: [period],
  };
  const heavy = (/** @type {Figure[]} */ some) =>
    sum(
      some.filter(({ n }) => Number(n) >= Number(current)),
      some[0]?.base,
    );
  const points = (/** @type {Figure[]} */ some) => positions.map((n) => where(some, { n })[0] ?? "uncomputed");
  const axis = numberAxis(positions, (n) => `Active on ${n} of ${length} days`, String);
  const chart = (/** @type {Pick<Plot, "kind" | "measure" | "series">} */ plot) =>
    figureOf({ id: heading.id, name: heading.title, axis, ...plot });
  return card(view, heading, figureSheet(figures), () => {
    if (!view.by) {
      const total = heavy(figures);
      const about = `heavy users, active on ${current} or more days: ${percent(total.rate)} of ${count(total.base ?? 0)}`;
      const series = [{ name: "Users", colour: "--blue", points: points(figures) }];
      return [lead(total, "users", about), chart({ kind: "bar", measure: "users", series })];
    }
    const groups = view.groups.slice(0, MOST_LINES).map((group) => {
      const own = where(figures, { segment: group.segment });
      return { ...group, points: points(own), total: heavy(own) };
    });
    const rows = groups.map((group) => [groupName(group), percent(group.total.rate), counts(group.total)]);
    return [
      chart({ kind: "line", measure: "rate", series: groups }),
      table(heading.id, [view.by, "Heavy", "Users"], rows),
      moreGroupsNote(view.groups),
    ];
  });
}
