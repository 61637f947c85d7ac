/** @import { Figure, Point, Tip, View } from "../types.js" */
/** @import { Column } from "../table.js" */
/** @import { Tile } from "./tiles.js" */
import { card } from "../card.js";
import { figureSheet } from "../csv.js";
import { dayOf, fullDate, longDate, periodName, shortDate } from "../dates.js";
import { h, variables } from "../dom.js";
import { counts, known, looks, reasons, signed, signedAmount, sizeOf, spelled, usualMeasure } from "../format.js";
import { groupColumn } from "../groups.js";
import { table } from "../table.js";
import { explain } from "../tooltip.js";
import { along, where } from "./figures.js";
import { cohortName } from "./offsets.js";
import { tilesOf } from "./tiles.js";

const CHANGE_COLUMNS = [
  ..."date users base rate partial caveat".split(" ").map((field) => `earlier_${field}`),
  "change",
  "change_unit",
];
const MOST_TILES_IN_A_ROW = 7;

/** @typedef {ReturnType<typeof read>} Reading */

/** @param {View} view */
export function headline(view) {
  const tiles = tilesOf(view, view.outline);
  const parts = view.by ? view.groups.map(({ segment }) => where(view.history, { segment })) : [view.history];
  const readings = parts.map((figures) => tiles.map((tile) => read(view, figures, tile)));
  const cohort = tiles.find(({ track }) => track.cohort)?.track.cohort;
  const whose = cohort ? ` Retention is of ${cohortName(cohort).toLowerCase()}.` : "";
  const earlier = tiles.some(({ track }) => track.period === "month") ? "a week or a month" : "a week";
  const about = `As of ${fullDate(view.to)}, against ${earlier} earlier.${whose}`;
  const sheet = figureSheet(readings.flat().flatMap(rowOf), CHANGE_COLUMNS);
  const heading = { id: "headline", title: "At a glance", about, variant: [cohort ?? ""] };
  return tiles.length > 0 && card(view, heading, sheet, () => [view.by ? grid(view, tiles, readings) : row(readings)]);
}

/**
 * The tile's newest figure of the last week, and the one exactly a week or a period before that.
 * @param {View} view
 * @param {Figure[]} figures
 * @param {Tile} tile
 */
function read(view, figures, tile) {
  const recent = along(view.outline, figures, tile.track, tile.days);
  const at = recent.findLastIndex((point, index) => known(point) && index >= recent.length - tile.back);
  const [now, before] = [at, at - tile.back].map((index) => known(recent[index]));
  return { tile, recent, now, before };
}

/** @param {Point} point */
function size(point) {
  const value = known(point);
  return value ? sizeOf(value, usualMeasure(value)) : null;
}

/** @param {Figure | undefined} figure */
const isRate = (figure) => !!figure && usualMeasure(figure) === "rate";

/**
 * Counts and amounts change by a percentage and rates by points. Both are given as a share of 1.
 * @param {Reading} reading
 */
function difference({ now, before }) {
  const [is, was] = [now ? size(now) : null, before ? size(before) : null];
  if (is === null || was === null) return null;
  return isRate(now) ? is - was : is === was ? 0 : (is - was) / Math.abs(was);
}

/** @param {Reading} reading */
function rowOf(reading) {
  const [{ now, before }, share] = [reading, difference(reading)];
  const change = share !== null && Number.isFinite(share) ? Number((100 * share).toFixed(4)) : null;
  const unit = change === null ? null : isRate(now) ? "points" : "percent";
  const values = [
    before?.date,
    before?.users,
    before?.base,
    before?.rate,
    before?.partial,
    before?.caveat,
    change,
    unit,
  ];
  return now ? { ...now, ...Object.fromEntries(CHANGE_COLUMNS.map((column, at) => [column, values[at]])) } : [];
}

/** @param {Reading} reading */
function change(reading) {
  const [{ tile, now, before }, share] = [reading, difference(reading)];
  if (!now || !before || share === null) return undefined;
  const text = Number.isFinite(share) ? `${signed(share)}${isRate(now) ? " pt" : "%"}` : signedAmount(size(now) ?? 0);
  // A missing day or a caveat can explain the whole change, so it is not coloured as good or bad news.
  const isDoubtful = [now, before].some(({ partial, caveat }) => partial || caveat);
  const tone = isDoubtful || tile.isNeutral || signed(share) === "0.0" ? "flat" : share > 0 ? "up" : "down";
  return h("b", { class: tone }, text);
}

/**
 * @param {Reading} reading
 * @returns {Tip}
 */
function tipOf({ tile, recent, now, before }) {
  const { metric } = tile.track;
  const shown = [now ?? [], before ?? []].flat();
  const lines = shown.map((figure) => {
    const date = calendarPeriod(figure) || longDate(dayOf(figure.date));
    return {
      name: metric === "retention" ? `Cohort of ${date}` : date,
      value: spelled(figure),
      detail: counts(figure),
    };
  });
  return { title: tile.meaning, lines, notes: reasons(now ? shown : recent.slice(-1)) };
}

/**
 * The newest whole month may be weeks old, so a week or a month is named.
 * @param {Figure | undefined} figure
 */
const calendarPeriod = (figure) =>
  figure && ["week", "month"].includes(figure.period) && periodName(dayOf(figure.date), figure.period);

/** @param {Reading} reading */
function badges({ tile, now }) {
  const late = now && dayOf(now.date) !== tile.days.at(-1) && shortDate(dayOf(now.date));
  const texts = [calendarPeriod(now) || late, ...(now ? looks(now) : []).map(({ name }) => name)];
  return texts.map((text) => text && h("span", { class: "badge" }, text));
}

/** @param {Reading[][]} readings */
function row([readings = []]) {
  const across = Math.ceil(readings.length / Math.ceil(readings.length / MOST_TILES_IN_A_ROW));
  return h("div", { class: "tiles", style: variables({ across }) }, ...readings.map(tileOf));
}

/** @param {Reading} reading */
function tileOf(reading) {
  const { tile, recent, now, before } = reading;
  const own = now ? looks(now).map(({ key }) => key) : [];
  const doubts = (before ? looks(before) : []).filter(({ key }) => key !== "provisional" && !own.includes(key));
  const aside = doubts.map(({ name }) => ` (${name.toLowerCase()})`).join("");
  const absent = recent.slice(-1).flatMap(looks)[0]?.name;
  const amount = change(reading);
  const against = amount && before ? [amount, ` from ${spelled(before)}${aside}`] : [now ? "No comparison" : absent];
  return h(
    "div",
    { id: tile.id, class: "tile", tabindex: "0", ...explain(".tile", () => tipOf(reading)) },
    h("h3", {}, tile.name),
    h("p", { class: "value" }, now ? spelled(now) : "–"),
    h("p", { class: "change" }, ...against),
    sparkline(recent),
    h("p", { class: "badges" }, ...badges(reading)),
  );
}

/**
 * The tiles of each group, as a row of a table.
 * @param {View} view
 * @param {Tile[]} tiles
 * @param {Reading[][]} readings
 */
function grid({ by, groups }, tiles, readings) {
  const cell = (/** @type {Reading} */ reading) => {
    const value = h("b", {}, reading.now ? spelled(reading.now) : "–");
    const attributes = { class: "reading", tabindex: "0", ...explain(".reading", () => tipOf(reading)) };
    return h("span", attributes, value, h("small", {}, change(reading)), ...badges(reading));
  };
  const rows = groups.map((group, at) => ({ ...group, readings: readings[at] ?? [] }));
  /** @type {Column<(typeof rows)[0]>[]} */
  const columns = tiles.map(({ name }, at) => ({
    head: name,
    cell: ({ readings }) => readings[at] && cell(readings[at]),
    order: ({ readings }) => readings[at]?.now && size(readings[at].now),
  }));
  return table("headline", [groupColumn(by), ...columns], rows);
}

/** @param {Point[]} points */
function sparkline(points) {
  const values = points.map(size);
  const all = values.flatMap((value) => value ?? []);
  const [low, high] = [Math.min(...all), Math.max(...all)];
  // Without a least height, noise in a steady figure would look like a storm.
  const height = Math.max(high - low, high / 5) || 1;
  const place = (/** @type {number} */ x) => `${x} ${0.5 - ((values[x] ?? 0) - (low + high) / 2) / height}`;
  const isDoubtful = (/** @type {number} */ x) => known(points[x])?.partial || known(points[x])?.caveat;
  const strokes = { whole: "", doubtful: "" };
  for (const [x, value] of values.entries()) {
    if (value === null) continue;
    const start = typeof values[x - 1] === "number" ? x - 1 : x;
    const kind = isDoubtful(start) || isDoubtful(x) ? "doubtful" : "whole";
    strokes[kind] += `${strokes[kind].endsWith(`L${place(start)}`) ? "" : `M${place(start)}`}L${place(x)}`;
  }
  const paths = Object.entries(strokes).map(([kind, outline]) => outline && h("path", { d: outline, class: kind }));
  const viewBox = `0 0 ${values.length - 1} 1`;
  return h("svg", { viewBox, preserveAspectRatio: "none", "aria-hidden": "true" }, ...paths);
}
