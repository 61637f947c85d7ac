/** @import { Day, Outline, State, Track } from "../types.js" */
import { dayOf, step } from "../dates.js";
import { capital } from "../format.js";
import { customName, customSeries, lastDayRead, where, windowDays, windows } from "./figures.js";
import { cohortName, keyOffsets, offsetName, retentionChoices } from "./offsets.js";

/** How many periods a sparkline has, and how many back the figure is that the newest is compared with. */
const PACES = { day: { length: 28, back: 7 }, longer: { length: 6, back: 1 } };

/**
 * @typedef {object} Tile
 * @property {string} id
 * @property {string} name
 * @property {string} meaning
 * @property {Track} track
 * @property {Day[]} days The sparkline's dates, the last being that of the figure that is due.
 * @property {number} back
 * @property {boolean} [isNeutral] Nothing says whether more is better.
 */

/**
 * The headline figures among those that the job computes now. The range only says which dates they show.
 * @param {State} state
 * @param {Outline} outline
 * @returns {Tile[]}
 */
export function tilesOf(state, outline) {
  const current = { ...outline, series: where(outline.series, { retired: false }) };
  const custom = customSeries(current).map((track) => {
    const [id, meaning] = [`tile-${encodeURIComponent(track.metric)}`, `The job’s own metric “${track.metric}”`];
    return { id, name: customName(track.metric), meaning, track, isNeutral: true };
  });
  return [...activeTiles(current.series), ...retentionTiles(state, current), ...custom].map((tile) => {
    const { track } = tile;
    const { length, back } = ["week", "month"].includes(track.period) ? PACES.longer : PACES.day;
    let due = dayOf(track.newest);
    while (lastDayRead(track, due) > state.to) due = step(due, track.period, -1);
    return { ...tile, back, days: Array.from({ length }, (_, at) => step(due, track.period, at + 1 - length)) };
  });
}

/** @param {Track[]} series */
function activeTiles(series) {
  /** @type {(metric: string, periods: string[]) => Track[]} */
  const firstOf = (metric, periods) => periods.flatMap((period) => where(series, { metric, period })).slice(0, 1);
  const rolling = windows(where(series, { metric: "active" }));
  const usual = { dau: ["day"], wau: ["7d", "week"], mau: ["30d", "28d", "month"] };
  const named = Object.entries(usual).map(([id, periods]) => ({ id, name: id.toUpperCase(), periods }));
  const others = rolling
    .filter((period) => !["7d", "28d", "30d"].includes(period))
    .map((period) => ({ id: `active-${period}`, name: `${windowDays(period)}-day actives`, periods: [period] }));
  const actives = [...named, ...others].flatMap(({ id, name, periods }) =>
    firstOf("active", periods).map((track) => {
      const { period } = track;
      const when = windowDays(period) ? `in the last ${windowDays(period)} days` : `in the calendar ${period}`;
      return { id, name, meaning: `Active ${period === "day" ? "on the day" : when}`, track };
    }),
  );
  const stickiness = firstOf("stickiness", ["30d", "28d", ...rolling.toReversed()]).map((track) => {
    const meaning = `DAU as a share of the last ${windowDays(track.period)} days’ actives`;
    return { id: "dau-mau", name: "Stickiness", meaning, track };
  });
  return [...actives, ...stickiness];
}

/**
 * @param {State} state
 * @param {Outline} outline
 */
function retentionTiles(state, outline) {
  const { cohorts, periods } = retentionChoices(state, outline);
  const [cohort, period = "day"] = [cohorts.current, periods.options[0]];
  return keyOffsets(outline.series, cohort, period).map((track) => {
    const name = `${capital(period)} ${offsetName(track)}`;
    const meaning = `${cohortName(cohort)} who came back ${period === "day" ? "on" : "in"} ${name.toLowerCase()}`;
    return { id: `${period}-${offsetName(track).replace("–", "-")}`, name: `${name} retention`, meaning, track };
  });
}
