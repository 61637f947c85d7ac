/** @import { Heading } from "../card.js" */
/** @import { Label, Plot, Value, View } from "../types.js" */
import { badges, card } from "../card.js";
import { dateAxis } from "../chart/axes.js";
import { nthColour } from "../chart/paint.js";
import { figureOf } from "../chart/plot.js";
import { chosenAmong } from "../choices.js";
import { picker, switcher } from "../controls.js";
import { figureSheet } from "../csv.js";
import { h } from "../dom.js";
import { count, known, percent } from "../format.js";
import { MOST_LINES, moreGroupsNote } from "../groups.js";
import { markChanges } from "./changes.js";
import {
  along,
  calendarPeriods,
  customMetrics,
  customName,
  distinct,
  labelOf,
  lastDayRead,
  periodsIn,
  where,
  windowDays,
  windows,
} from "./figures.js";

/** @typedef {{ name: string, label: Label, colour?: string, below?: boolean }} Line */

/**
 * A card with figures over time. Under a breakdown it has one of its lines, once for each group.
 * @param {View} view
 * @param {Heading} heading
 * @param {{ period: string, measure: Plot["measure"], lines: Line[], kind?: Plot["kind"], leads?: boolean }} chart
 *   A chart that `leads` has its newest figure above it.
 */
export function trend(view, heading, { period, measure, lines, kind = "line", leads }) {
  const { id, title, controls = [], variant = [] } = heading;
  const options = lines.map(({ name }) => name);
  const choice = { name: `${id}-line`, label: title, options, current: chosenAmong(`${id}-line`, options) };
  const shown = view.by ? lines.filter(({ name }) => name === choice.current) : lines;
  const figures = shown.flatMap(({ label }) => where(view.figures, label));
  const own = view.by ? { controls: [picker(choice), ...controls], variant: [...variant, choice.current] } : {};
  const content = () => {
    const isDue = (/** @type {number} */ day) =>
      shown.some(({ label }) => lastDayRead(label, day) <= (view.health.newest ?? day));
    const days = periodsIn(view, period, figures).filter(isDue);
    const seriesOf = (/** @type {Line} */ { label, ...line }, /** @type {number} */ at, some = figures) => {
      const due = days.filter((day) => lastDayRead(label, day) <= (view.health.newest ?? day));
      return { colour: nthColour(at), ...line, points: along(view, some, label, due) };
    };
    const series = shown.flatMap((line, at) => {
      if (!view.by) return seriesOf(line, at);
      return view.groups.slice(0, MOST_LINES).map(({ segment, name, colour }) => {
        return seriesOf({ label: line.label, name, colour }, at, where(figures, { segment }));
      });
    });
    const axis = dateAxis(days, period);
    const { marks, panel } = markChanges(view, id, shown, days, period);
    const chart = figureOf({ id, name: title, kind: view.by ? "line" : kind, measure, axis, series, marks });
    const at = series[0]?.points.findLastIndex(known) ?? -1;
    const newest = leads && !view.by && known(series[0]?.points[at]);
    return [newest && lead(newest, measure, axis.title(at)), chart, moreGroupsNote(view.groups), panel];
  };
  return lines.length > 0 && card(view, { ...heading, ...own }, figureSheet(figures), content);
}

/**
 * @param {Value} value
 * @param {Plot["measure"]} measure
 * @param {string} about
 */
export function lead(value, measure, about) {
  const text = { users: count(value.users), rate: percent(value.rate), ratio: value.rate?.toFixed(2) ?? "–" }[measure];
  return h(
    "p",
    { class: "lead" },
    h("b", { class: "value" }, text),
    h("span", { class: "muted" }, about),
    ...badges(value),
  );
}

/** @param {View} view */
export function actives(view) {
  const published = where(view.published, { metric: "active" });
  const [calendar, rolling] = [calendarPeriods(published), windows(published)];
  const options = rolling.length > 0 ? [...new Set(["day", ...calendar])] : calendar;
  const current = chosenAmong("active", options);
  const periods = [...calendar.filter((period) => period === current), ...(current === "day" ? rolling : [])];
  const spans = current !== "day" ? `calendar ${current}` : rolling.length > 0 ? "day and rolling window" : "day";
  /** @type {Record<string, string>} */
  const names = { day: "Daily", week: "Weekly", month: "Monthly" };
  const heading = {
    id: "actives",
    title: "Active users",
    about: `Distinct users in each ${spans}.`,
    controls: [switcher({ name: "active", label: "Active users by", options, current })],
    variant: [current],
  };
  const lines = periods.map((period) => {
    return { name: names[period] ?? `Last ${windowDays(period)} days`, label: labelOf("active", period) };
  });
  return trend(view, heading, { period: current, measure: "users", lines });
}

/** @param {View} view */
export function stickiness(view) {
  const heading = { id: "stickiness", title: "Stickiness", about: "The share of recent users active on each day." };
  const lines = windows(where(view.published, { metric: "stickiness" })).map((period) => {
    return { name: `Of ${windowDays(period)}-day users`, label: labelOf("stickiness", period) };
  });
  return trend(view, heading, { period: "day", measure: "rate", lines });
}

/** @param {View} view */
export function streaks(view) {
  const lengths = distinct(where(view.published, { metric: "streak" }), "n").sort((a, b) => Number(a) - Number(b));
  const heading = { id: "streaks", title: "Streaks", about: "Users active on at least this many days in a row." };
  const lines = lengths.map((n) => ({ name: `${n}-day streak`, label: labelOf("streak", "day", { n }) }));
  return trend(view, heading, { period: "day", measure: "users", lines });
}

/** @param {View} view */
export const custom = (view) =>
  customMetrics(view.published).flatMap(({ metric, base }) => {
    const title = customName(metric);
    const heading = { id: `metric-${encodeURIComponent(metric)}`, title, about: "Defined in the job file." };
    const lines = [{ name: title, label: labelOf(metric, "day") }];
    return trend(view, heading, { period: "day", measure: base === null ? "users" : "rate", lines, leads: true }) || [];
  });
