/** @import { Figure, Point, Tip, View } from "../types.js" */
/** @import { Tile } from "./tiles.js" */
import { card, table } from "../card.js";
import { figureSheet } from "../csv.js";
import { dayOf, fullDate, longDate, periodName, shortDate } from "../dates.js";
import { h, variables } from "../dom.js";
import { count, counts, known, LOOKS, looks, reasons, signed, spelled } from "../format.js";
import { groupName } from "../groups.js";
import { explain } from "../tooltip.js";
import { along, where } from "./figures.js";
import { cohortName } from "./retention.js";
import { tilesOf } from "./tiles.js";

const CHANGE_COLUMNS = ["earlier_date", "earlier_users", "earlier_base", "earlier_rate", "change", "change_unit"];
const MOST_TILES_IN_A_ROW = 7;

/** @typedef {ReturnType<typeof read>} Reading */

/** @param {View} view */
export function headline(view) {
  const tiles = tilesOf(view, view.published);
  const parts = view.by ? view.groups.map(({ segment }) => where(view.history, { segment })) : [view.history];
  const readings = parts.map((figures) => tiles.map((tile) => read(view, figures, tile)));
  const cohort = tiles.find(({ label }) => label.cohort)?.label.cohort;
  const whose = cohort ? ` Retention is of ${cohortName(cohort).toLowerCase()}.` : "";
  const earlier = tiles.some(({ label }) => label.period === "month") ? "a week or a month" : "a week";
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
  const recent = along(view, figures, tile.label, tile.days);
  const at = recent.findLastIndex((point, index) => known(point) && index >= recent.length - tile.back);
  const [now, before] = [at, at - tile.back].map((index) => {
    const point = recent[index];
    return typeof point === "object" ? point : undefined;
  });
  return { tile, recent, now, before };
}

/** @param {Point} point */
function size(point) {
  const value = known(point);
  return (value?.base === null ? value.users : value?.rate) ?? null;
}

/**
 * Counts change by a percentage and rates by points. Both are given as a share of 1.
 * @param {Reading} reading
 */
function difference({ now, before }) {
  const [is, was] = [now ? size(now) : null, before ? size(before) : null];
  if (is === null || was === null) return null;
  return now?.base !== null ? is - was : is === was ? 0 : is / was - 1;
}

/** @param {Reading} reading */
function rowOf(reading) {
  const [{ now, before }, share] = [reading, difference(reading)];
  const change = share !== null && Number.isFinite(share) ? Number((100 * share).toFixed(4)) : null;
  const unit = change === null ? null : now?.base === null ? "percent" : "points";
  const values = [before?.date, before?.users, before?.base, before?.rate, change, unit];
  return now ? { ...now, ...Object.fromEntries(CHANGE_COLUMNS.map((column, at) => [column, values[at]])) } : [];
}

/** @param {Reading} reading */
function change(reading) {
  const [{ tile, now, before }, share] = [reading, difference(reading)];
  if (!now || !before || share === null) return undefined;
  const text = Number.isFinite(share) ? `${signed(share)}${now.base === null ? "%" : " pt"}` : `+${count(now.users)}`;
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
  const { metric } = tile.label;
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
  const texts = [calendarPeriod(now) || late, ...(now ? looks(now) : []).map((look) => LOOKS[look][0])];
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
  const own = now ? looks(now) : [];
  const doubts = (before ? looks(before) : []).filter((look) => look !== "provisional" && !own.includes(look));
  const aside = doubts.map((look) => ` (${LOOKS[look][0].toLowerCase()})`).join("");
  const amount = change(reading);
  const against =
    amount && before ? [amount, ` from ${spelled(before)}${aside}`] : [now ? "No comparison" : "No figure"];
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
  const isStarred = (/** @type {Reading} */ { tile, now }) =>
    !!now && (now.partial || !!now.caveat || dayOf(now.date) !== tile.days.at(-1));
  const cell = (/** @type {Reading} */ reading) => {
    const value = h("b", {}, reading.now ? spelled(reading.now) : "–", isStarred(reading) && "*");
    const attributes = { class: "reading", tabindex: "0", ...explain(".reading", () => tipOf(reading)) };
    return h("span", attributes, value, h("small", {}, change(reading)));
  };
  const rows = groups.map((group, at) => [groupName(group), ...(readings[at] ?? []).map(cell)]);
  const heads = tiles.map(({ name }, at) => [name, calendarPeriod(readings[0]?.[at]?.now)].filter(Boolean).join(", "));
  const element = table("headline", [by, ...heads], rows);
  const hasStar = readings.flat().some(isStarred);
  return h("div", {}, element, hasStar && h("p", { class: "note" }, "* Point at the figure for what to bear in mind."));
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
