/** @import { Day, Figure, Label, State } from "../types.js" */
import { dayOf, step } from "../dates.js";
import { capital } from "../format.js";
import {
  calendarPeriods,
  customMetrics,
  customName,
  labelOf,
  lastDayRead,
  where,
  windowDays,
  windows,
} from "./figures.js";
import { cohortName, keyOffsets, offsetName, retentionChoices } from "./retention.js";

/** How many periods a sparkline has, and how many back the figure is that the newest is compared with. */
const PACES = { day: { length: 28, back: 7 }, longer: { length: 6, back: 1 } };

/**
 * @typedef {object} Tile
 * @property {string} id
 * @property {string} name
 * @property {string} meaning
 * @property {Label} label
 * @property {Day[]} days The sparkline's dates, the last being that of the figure that is due.
 * @property {number} back
 * @property {boolean} [isNeutral] Nothing says whether more is better.
 */

/**
 * The headline figures among those that the job computes.
 * @param {State} state
 * @param {Figure[]} published
 * @returns {Tile[]}
 */
export function tilesOf(state, published) {
  const custom = customMetrics(published).map(({ metric }) => {
    const [id, meaning] = [`tile-${encodeURIComponent(metric)}`, `The job’s own metric “${metric}”`];
    return { id, name: customName(metric), meaning, label: labelOf(metric, "day"), isNeutral: true };
  });
  return [...activeTiles(published), ...retentionTiles(state, published), ...custom].flatMap((tile) => {
    const { label } = tile;
    const sample = where(published, label).at(-1);
    if (!sample) return [];
    const { length, back } = ["week", "month"].includes(label.period) ? PACES.longer : PACES.day;
    let due = dayOf(sample.date);
    while (lastDayRead(label, due) <= state.to) due = step(due, label.period, 1);
    while (lastDayRead(label, due) > state.to) due = step(due, label.period, -1);
    return { ...tile, back, days: Array.from({ length }, (_, at) => step(due, label.period, at + 1 - length)) };
  });
}

/** @param {Figure[]} published */
function activeTiles(published) {
  const active = where(published, { metric: "active" });
  const [calendar, rolling] = [calendarPeriods(active), windows(active)];
  const first = (/** @type {string[]} */ periods) => periods.find((it) => [...rolling, ...calendar].includes(it));
  const usual = { dau: first(["day"]), wau: first(["7d", "week"]), mau: first(["30d", "28d", "month"]) };
  const named = Object.entries(usual).flatMap(([id, period]) => (period ? { id, name: id.toUpperCase(), period } : []));
  const others = rolling
    .filter((period) => !["7d", "28d", "30d"].includes(period))
    .map((period) => ({ id: `active-${period}`, name: `${windowDays(period)}-day actives`, period }));
  const tiles = [...named, ...others].map(({ id, name, period }) => {
    const when = windowDays(period) ? `in the last ${windowDays(period)} days` : `in the calendar ${period}`;
    return { id, name, meaning: `Active ${period === "day" ? "on the day" : when}`, label: labelOf("active", period) };
  });
  const window = ["30d", "28d"].find((period) => rolling.includes(period)) ?? rolling.at(-1) ?? "30d";
  const meaning = `DAU as a share of the last ${windowDays(window)} days’ actives`;
  return [...tiles, { id: "dau-mau", name: "Stickiness", meaning, label: labelOf("stickiness", window) }];
}

/**
 * @param {State} state
 * @param {Figure[]} published
 */
function retentionTiles(state, published) {
  const { cohorts, periods } = retentionChoices(state, published);
  const [cohort, period = "day"] = [cohorts.current, periods.options[0]];
  return keyOffsets(published, cohort, period).map((label) => {
    const name = `${capital(period)} ${offsetName(label)}`;
    const meaning = `${cohortName(cohort)} who were active ${period === "day" ? "on" : "in"} ${name.toLowerCase()}`;
    return { id: `${period}-${offsetName(label).replace("–", "-")}`, name: `${name} retention`, meaning, label };
  });
}
