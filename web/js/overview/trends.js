/** @import { Heading } from "../card.js" */
/** @import { Measure, Plot, Track, Value, View } from "../types.js" */
import { badges, card } from "../card.js";
import { dateAxis } from "../chart/axes.js";
import { nthColour } from "../chart/paint.js";
import { figureOf } from "../chart/plot.js";
import { chosenAmong } from "../choices.js";
import { picker, switcher } from "../controls.js";
import { figureSheet } from "../csv.js";
import { h } from "../dom.js";
import { known, spelled, usualMeasure } from "../format.js";
import { MOST_LINES, moreGroupsNote } from "../groups.js";
import { markChanges } from "./changes.js";
import {
  along,
  calendarPeriods,
  customName,
  customSeries,
  dueAmong,
  labelOf,
  periodsIn,
  where,
  windowDays,
  windows,
} from "./figures.js";

/** @typedef {{ name: string, track: Track, colour?: string, below?: boolean }} Line */

/**
 * A card with figures over time. Under a breakdown it has one of its lines, once for each group.
 * @param {View} view
 * @param {Heading} heading
 * @param {{ period: string, measure: Measure, lines: Line[], kind?: Plot["kind"], leads?: boolean }} chart
 *   A chart that `leads` has its newest figure above it.
 */
export function trend(view, heading, { period, measure, lines, kind = "line", leads }) {
  const { id, title, controls = [], variant = [] } = heading;
  const options = lines.map(({ name }) => name);
  const choice = { name: `${id}-line`, label: title, options, current: chosenAmong(`${id}-line`, options) };
  const shown = view.by ? lines.filter(({ name }) => name === choice.current) : lines;
  const figures = shown.flatMap(({ track }) => where(view.figures, labelOf(track)));
  const own = view.by ? { controls: [picker(choice), ...controls], variant: [...variant, choice.current] } : {};
  const content = () => {
    const closed = periodsIn(view, period, figures);
    const days = closed.slice(0, Math.max(...shown.map(({ track }) => dueAmong(view, track, closed).length)));
    const seriesOf = (/** @type {Line} */ { track, ...line }, /** @type {number} */ at, some = figures) => {
      return { colour: nthColour(at), ...line, points: along(view.outline, some, track, dueAmong(view, track, days)) };
    };
    const series = shown.flatMap((line, at) => {
      if (!view.by) return seriesOf(line, at);
      return view.groups.slice(0, MOST_LINES).map(({ segment, name, colour }) => {
        return seriesOf({ track: line.track, name, colour }, at, where(figures, { segment }));
      });
    });
    /** @type {(change: View["changes"][0]) => boolean} */
    const isDrawn = ({ metric, cohort, n }) =>
      shown.some(({ track }) => {
        const isSameOffset = track.n === n && (n === null || track.period === "day");
        return track.metric === metric && track.cohort === cohort && isSameOffset;
      });
    const axis = dateAxis(days, period);
    const { marks, panel } = markChanges({ ...view, changes: view.changes.filter(isDrawn) }, id, days, period);
    const chart = figureOf({ id, name: title, kind: view.by ? "line" : kind, measure, axis, series, marks });
    const at = series[0]?.points.findLastIndex(known) ?? -1;
    const newest = leads && !view.by && known(series[0]?.points[at]);
    return [newest && lead(newest, measure, axis.title(at)), chart, moreGroupsNote(view.groups), panel];
  };
  return lines.length > 0 && card(view, { ...heading, ...own }, figureSheet(figures), content);
}

/**
 * @param {Value} value
 * @param {Measure} measure
 * @param {string} about
 */
export function lead(value, measure, about) {
  return h(
    "p",
    { class: "lead" },
    h("b", { class: "value" }, spelled(value, measure)),
    h("span", { class: "muted" }, about),
    ...badges(value),
  );
}

/** @param {View} view */
export function actives(view) {
  const published = where(view.outline.series, { metric: "active" });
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
  const lines = periods.flatMap((period) =>
    where(published, { period }).map((track) => ({ name: names[period] ?? `Last ${windowDays(period)} days`, track })),
  );
  return trend(view, heading, { period: current, measure: "users", lines });
}

/** @param {View} view */
export function stickiness(view) {
  const heading = { id: "stickiness", title: "Stickiness", about: "The share of recent users active on each day." };
  const tracks = where(view.outline.series, { metric: "stickiness" });
  tracks.sort((a, b) => windowDays(a.period) - windowDays(b.period));
  const lines = tracks.map((track) => ({ name: `Of ${windowDays(track.period)}-day users`, track }));
  return trend(view, heading, { period: "day", measure: "rate", lines });
}

/** @param {View} view */
export function streaks(view) {
  const tracks = where(view.outline.series, { metric: "streak" }).sort((a, b) => Number(a.n) - Number(b.n));
  const heading = { id: "streaks", title: "Streaks", about: "Users active on at least this many days in a row." };
  const lines = tracks.map((track) => ({ name: `${track.n}-day streak`, track }));
  return trend(view, heading, { period: "day", measure: "users", lines });
}

/** @param {View} view */
export const custom = (view) =>
  customSeries(view.outline).flatMap((track) => {
    const { metric, retired } = track;
    const title = customName(metric);
    const about = retired ? "The job file no longer has this metric." : "Defined in the job file.";
    const heading = { id: `metric-${encodeURIComponent(metric)}`, title, about };
    const sample = view.figures.find((figure) => figure.metric === metric);
    const measure = sample ? usualMeasure(sample) : "users";
    return trend(view, heading, { period: "day", measure, lines: [{ name: title, track }], leads: true }) || [];
  });

/**
 * Only a report that was made with `--metric active --sum` has these.
 * @param {View} view
 */
export const sums = (view) =>
  where(view.outline.series, { metric: "active" }).flatMap((track) => {
    const { period } = track;
    if (!where(view.figures, labelOf(track)).some(({ sum }) => typeof sum === "number")) return [];
    const chart = (/** @type {Measure} */ measure, /** @type {string} */ name) => {
      const heading = { id: `${measure}-${period}`, title: `${name}, by ${period}`, about: "What --sum added up." };
      return trend(view, heading, { period, measure, lines: [{ name, track }], leads: true }) || [];
    };
    return [chart("sum", "Sum"), chart("mean", "Mean per active user")].flat();
  });
