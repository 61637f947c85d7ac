/** @import { Child } from "../dom.js" */
/** @import { Change, Figure, Group, Selection, State, View } from "../types.js" */
import { dayOf, isoDate } from "../dates.js";
import { h } from "../dom.js";
import { lastValue } from "../explore/sets.js";
import { pathOf, Refusal, rowsAt } from "../feed.js";
import { groupOf } from "../groups.js";
import { advice, notice } from "../notices.js";
import { whereOf } from "../state.js";
import { unusualDays } from "./changes.js";
import { distinct, where } from "./figures.js";
import { growth, quickRatio } from "./growth.js";
import { headline } from "./headline.js";
import { daysActive, histogramChoices } from "./histogram.js";
import { presence } from "./presence.js";
import { retention, retentionChoices, retentionOverTime } from "./retention.js";
import { tilesOf } from "./tiles.js";
import { actives, custom, stickiness, streaks } from "./trends.js";

/** A tile of day-90 retention is dated 90 days back, and its sparkline starts before that. */
const HEADLINE_DAYS = 120;
/** In the order of the page. One whose metric the job does not compute gives nothing. */
const CARDS = [
  headline,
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
 * The job's own figures. They come first without the unusual days, which take longer to find.
 * @param {State} state
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Child[]>}
 */
export async function* overview(state, signal) {
  const view = await load(state, signal);
  if (!state.names) return yield cards(view);
  const range = { from: isoDate(state.from), to: isoDate(state.to) };
  /** @type {Promise<Change[] | Error>} */
  const search = rowsAt(pathOf(state.job, "changes", range), signal).catch((error) => error);
  const atOnce = await Promise.race([search, new Promise((resume) => setTimeout(resume))]);
  if (!atOnce) yield cards(view);
  const changes = await search;
  if (Array.isArray(changes) && changes.length > 0) yield cards({ ...view, changes });
  else if (changes instanceof Refusal && changes.status !== 409) yield [...cards(view), unsearched(changes)];
  else if (atOnce) yield cards(view);
}

/** @param {Refusal} refusal */
const unsearched = (refusal) =>
  h("p", { class: "warning" }, "Unusual days could not be looked for. ", ...advice(refusal));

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
  const { source, job, segment, filter, by, from, to } = state;
  // The first week and month start before the first day.
  const start = from > state.health.dates.first ? from : from - 31;
  const dates = { from: Math.max(0, Math.min(start, to - HEADLINE_DAYS)), to };
  const published = await source.figures(job, { segment, ...dates }, signal);
  let history = published;
  if (filter || by) {
    const users = { where: whereOf(state) || undefined, by: by || undefined };
    history = [];
    // One at a time, since the server takes few questions at once.
    for (const selection of onShow(state, published, start)) {
      history = history.concat(await source.figures(job, { ...selection, ...users }, signal));
    }
  }
  const firstDate = isoDate(Math.max(0, start));
  const figures = history.filter((figure) => figure.date >= firstDate);
  return { ...state, published, history, figures, groups: by ? groupsOf(state, history) : [], changes: [] };
}

/**
 * Under a filter or a breakdown each figure is counted on request, so only those on show are asked for.
 * @param {State} state
 * @param {Figure[]} published
 * @param {number} start
 * @returns {Selection[]}
 */
function onShow(state, published, start) {
  const { to } = state;
  const tiles = tilesOf(state, published);
  const earliest = (/** @type {typeof tiles} */ some, from = to) => Math.min(from, ...some.flatMap(({ days }) => days));
  const metric = distinct(published, "metric").filter((name) => !["retention", "days_active"].includes(name));
  const from = earliest(
    tiles.filter(({ label }) => metric.includes(label.metric)),
    start,
  );
  const { cohorts, periods } = retentionChoices(state, published);
  const retention = periods.options.flatMap((period) => {
    const own = tiles.filter(({ label }) => label.metric === "retention" && label.period === period);
    const from = earliest(own, period === periods.current ? start : to);
    const selection = { metric: ["retention"], cohort: cohorts.current, period, from, to };
    return own.length > 0 || period === periods.current ? selection : [];
  });
  const { current: period, date } = histogramChoices(state, published);
  const histogram = date ? [{ metric: ["days_active"], period, from: dayOf(date), to: dayOf(date) }] : [];
  return [...(metric.length > 0 ? [{ metric, from, to }] : []), ...retention, ...histogram];
}

/**
 * @param {State} state
 * @param {Figure[]} figures
 * @returns {Group[]}
 */
function groupsOf(state, figures) {
  const actives = where(figures, { metric: "active" });
  /** @type {Map<string | null, number>} */
  const sizes = new Map();
  for (const { segment, users } of actives.length > 0 ? actives : figures) {
    sizes.set(segment, (sizes.get(segment) ?? 0) + users);
  }
  const found = [...sizes].flatMap(([segment, size]) => (size > 0 ? { segment, size, value: lastValue(segment) } : []));
  found.sort((a, b) => Number(!a.value) - Number(!b.value) || b.size - a.size);
  return found.map(({ segment, value }, rank) => ({ segment, ...groupOf(state, value, rank) }));
}
