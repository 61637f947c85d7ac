/** @import { Child } from "../dom.js" */
/** @import { Day, Figure, Outline, Selection, State, View } from "../types.js" */
/** @import { Tile } from "./tiles.js" */
import { h } from "../dom.js";
import { groupsOf } from "../groups.js";
import { notice } from "../notices.js";
import { whereOf } from "../state.js";
import { unusualDays, withChanges } from "./changes.js";
import { distinct, firstPeriodFrom, where } from "./figures.js";
import { growth, quickRatio } from "./growth.js";
import { headline } from "./headline.js";
import { daysActive, windowChoice } from "./histogram.js";
import { offsetName, retentionChoices } from "./offsets.js";
import { presence } from "./presence.js";
import { retention, retentionOverTime } from "./retention.js";
import { tilesOf } from "./tiles.js";
import { actives, custom, stickiness, streaks, sums } from "./trends.js";

/** In the order of the page. One whose metric the job does not compute gives nothing. */
const CARDS = [
  headline,
  sums,
  actives,
  retention,
  retentionOverTime,
  growth,
  quickRatio,
  stickiness,
  daysActive,
  streaks,
  custom,
  unusualDays,
];

/**
 * The job's own figures.
 * @param {State} state
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Child[]>}
 */
export async function* overview(state, signal) {
  const view = await load(state, signal);
  if (state.source.live) yield* withChanges(state, signal, (changes) => cards({ ...view, changes }));
  else yield cards(view);
}

/** @param {View} view */
function cards(view) {
  const all = CARDS.flatMap((card) => card(view) || []);
  const nothing = all.length === 0 && notice("No figures for these dates", h("p", {}, "Pick another range."));
  return [view.job.presence && presence(view.job), ...all, nothing];
}

/**
 * @param {State} state
 * @param {AbortSignal} signal
 * @returns {Promise<View>}
 */
async function load(state, signal) {
  const { source, job, segment, filter, by, to } = state;
  const [from, isOnRequest] = [firstPeriodFrom(state), !!(filter || by)];
  const outline = await source.outline(job, { from, isOnRequest }, signal);
  const users = isOnRequest ? { where: whereOf(state) || undefined, by: by || undefined } : { segment };
  const fetchAll = async (/** @type {Selection[]} */ selections) => {
    /** @type {Figure[]} */
    let all = [];
    // One at a time, since the server takes few questions at once.
    for (const selection of selections) all = all.concat(await source.figures(job, { ...selection, ...users }, signal));
    return all;
  };
  const ofCards = isOnRequest ? onShow(state, outline, from) : [{ from, to }];
  const figures = await fetchAll(ofCards);
  const earlier = await fetchAll(tilesOf(state, outline).flatMap((tile) => lackedBy(tile, ofCards)));
  const actives = where(figures, { metric: "active" });
  const groups = by ? groupsOf(state, actives.length > 0 ? actives : figures) : [];
  return { ...state, outline, figures, history: earlier.concat(figures), groups, changes: [] };
}

/**
 * Under a filter or a breakdown each figure is counted on request, so only those on show are asked for.
 * @param {State} state
 * @param {Outline} outline
 * @param {Day} from
 * @returns {Selection[]}
 */
function onShow(state, outline, from) {
  const { to } = state;
  const metric = distinct(outline.series, "metric").filter((name) => !["retention", "days_active"].includes(name));
  const { cohorts, periods } = retentionChoices(state, outline);
  const window = windowChoice(outline).current;
  const all = [
    metric.length > 0 && { metric, from, to },
    periods.current && { metric: ["retention"], cohort: cohorts.current, period: periods.current, from, to },
    window && { metric: ["days_active"], period: window, from: to, to },
  ];
  return all.flatMap((selection) => selection || []);
}

/**
 * A tile of day-90 retention is dated 90 days back, and its sparkline starts before that, whatever the range.
 * @param {Tile} tile
 * @param {Selection[]} fetched
 * @returns {Selection[]}
 */
function lackedBy({ track, days }, fetched) {
  const { metric, period, cohort, n } = track;
  const [from, to] = [Math.max(0, Math.min(...days)), Math.max(0, ...days)];
  const covers = (/** @type {Selection} */ selection) =>
    selection.from <= from && (selection.metric?.includes(metric) ?? true) && (selection.period ?? period) === period;
  const offset = n === null ? undefined : offsetName(track).replace("–", "-");
  return fetched.some(covers) ? [] : [{ metric: [metric], period, cohort: cohort ?? undefined, n: offset, from, to }];
}
