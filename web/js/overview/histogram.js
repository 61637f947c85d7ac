/** @import { Column } from "../table.js" */
/** @import { Figure, Outline, Plot, View } from "../types.js" */
import { badges, card } from "../card.js";
import { numberAxis } from "../chart/axes.js";
import { figureOf } from "../chart/plot.js";
import { chosenAmong } from "../choices.js";
import { picker, switcher } from "../controls.js";
import { figureSheet } from "../csv.js";
import { dayOf, longDate } from "../dates.js";
import { h } from "../dom.js";
import { count, counts, percent } from "../format.js";
import { groupColumn, MOST_LINES, moreGroupsNote } from "../groups.js";
import { table } from "../table.js";
import { absence, sum, where, windowDays, windows } from "./figures.js";
import { lead } from "./trends.js";

/**
 * @param {Outline} outline
 */
export function windowChoice({ series }) {
  const options = windows(where(series, { metric: "days_active" }));
  return { name: "window", label: "Window", options, current: chosenAmong("window", options, "28d") };
}

/** @param {View} view */
export function daysActive(view) {
  const choice = windowChoice(view.outline);
  const period = choice.current;
  const [track] = where(view.outline.series, { metric: "days_active", period });
  if (!track) return false;
  const inRange = where(view.figures, { metric: "days_active", period });
  const date = inRange.at(-1)?.date;
  const length = windowDays(period);
  const positions = Array.from({ length }, (_, index) => index + 1);
  const options = positions.map(String);
  // Five days a week.
  const current = chosenAmong("heavy", options, String(Math.ceil((length * 5) / 7)));
  const figures = where(inRange, { date });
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
  const points = (/** @type {Figure[]} */ some) =>
    positions.map((n) => where(some, { n })[0] ?? absence(view.outline, track, dayOf(date ?? "")));
  const axis = numberAxis(positions, (n) => `Active on ${n} of ${length} days`, String);
  const chart = (/** @type {Pick<Plot, "kind" | "measure" | "series">} */ plot) =>
    figureOf({ id: heading.id, name: heading.title, axis, ...plot });
  // Heavy users are a row of their own, whose `n` and `through` are the range of days.
  const totals = [...Map.groupBy(figures, ({ segment }) => segment).values()].map((own) => {
    return { ...own[0], ...heavy(own), n: Number(current), through: length };
  });
  return card(view, heading, figureSheet([...figures, ...totals]), () => {
    if (!view.by) {
      const total = heavy(figures);
      const about = `heavy users, active on ${current} or more days: ${percent(total.rate)} of ${count(total.base ?? 0)}`;
      const series = [{ name: "Users", colour: "--blue", points: points(figures) }];
      return [lead(total, "users", about), chart({ kind: "bar", measure: "users", series })];
    }
    const groups = view.groups.map((group) => {
      const own = where(figures, { segment: group.segment });
      return { ...group, points: points(own), total: heavy(own) };
    });
    /** @type {Column<(typeof groups)[0]>[]} */
    const columns = [
      groupColumn(view.by),
      { head: "Heavy", cell: ({ total }) => percent(total.rate), order: ({ total }) => total.rate },
      { head: "Users", cell: ({ total }) => counts(total), order: ({ total }) => total.users },
      { head: "", cell: ({ total }) => h("span", {}, ...badges(total)) },
    ];
    return [
      chart({ kind: "line", measure: "rate", series: groups.slice(0, MOST_LINES) }),
      table(heading.id, columns, groups),
      moreGroupsNote(view.groups),
    ];
  });
}
