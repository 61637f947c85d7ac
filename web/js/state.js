/** @import { Day, Job, Names, Source, Span, Standing, State, Tab } from "./types.js" */
import { chosen, chosenAmong } from "./choices.js";
import { dayOf, isoDate, longDate } from "./dates.js";
import { filterInRange } from "./explore/in-range.js";
import { both, quoted } from "./explore/sets.js";
import { count } from "./format.js";

/** @type {Record<string, number>} */
export const RANGES = { "30d": 30, "90d": 90, "1y": 365, all: Infinity };
/** @type {Tab[]} */
const TABS = ["overview", "explore", "funnel", "retention", "revenue", "compare", "drivers"];
/** The feed refuses a longer range, and the page asks for up to a month before it. */
const LONGEST_RANGE = 3620;

/** @param {string} value */
export const isControl = (value) => value.toLowerCase() === "control";

/** @param {Job} job */
export const segmentsOf = (job) => [...(job.segmentsOnly ? [] : [""]), ...job.segments];

/**
 * The tabs that have something to show for these names.
 * @param {Names} names
 */
export function tabsOf({ events, amounts }) {
  const isEmpty = { revenue: amounts.length === 0, drivers: events.length + amounts.length === 0 };
  return TABS.filter((tab) => !Reflect.get(isEmpty, tab));
}

/**
 * The day that a parameter of the URL holds, if it holds one.
 * @param {string} name
 * @returns {Day | undefined}
 */
function chosenDay(name) {
  const day = dayOf(chosen(name));
  return Number.isInteger(day) && isoDate(day) === chosen(name) ? day : undefined;
}

/**
 * @param {Source} source
 * @param {Job} job
 * @param {Standing} standing
 * @returns {State}
 */
export function stateOf(source, job, { health, names, about }) {
  const tab = /** @type {Tab} */ (chosenAmong("view", TABS));
  const experiment = names?.dimensions.find(({ values }) => values.some(isControl));
  const usualGroups = (experiment ?? names?.dimensions[0])?.name ?? "";
  const { first, last } = health.dates;
  const asOf = tab === "overview" ? last : Math.max(first, Math.min(last, chosenDay("asof") ?? last));
  return {
    source,
    job,
    health,
    names,
    about,
    tab,
    asOf,
    segment: chosen("segment") || (segmentsOf(job)[0] ?? ""),
    filter: chosen("where").trim(),
    by: tab === "drivers" ? "" : chosen("by") || (tab === "compare" ? usualGroups : ""),
    ...rangeOf({ first, last: asOf }, source.live ? "90d" : "all"),
  };
}

/**
 * The segment and the filter as one set. It is empty for all users.
 * @param {State} state
 */
export const whereOf = (state) => both(state.segment && quoted(state.segment), filterInRange(state));

/**
 * The range in the URL, kept within what is published. A preset follows the newest day.
 * @param {Span} dates
 * @param {string} usual The preset when there is none in the URL.
 */
function rangeOf({ first, last }, usual) {
  /** @type {string[]} */
  const remarks = [];
  const [from, to] = ["from", "to"].map((name) => {
    const [date, day] = [chosen(name), chosenDay(name)];
    if (day === undefined) {
      if (date) remarks.push(`“${date}” is not a date, so it is left out of the range.`);
      return undefined;
    }
    if (day > last) remarks.push(`The data ends on ${longDate(last)}, so the range does too.`);
    if (day < first) remarks.push(`The data starts on ${longDate(first)}, so the range does too.`);
    return Math.min(last, Math.max(first, day));
  });
  const preset = chosenAmong("range", Object.keys(RANGES), usual);
  const end = to ?? last;
  const start = from ?? Math.max(first, end + 1 - (RANGES[preset] ?? 0));
  const [low, high] = [Math.min(start, end), Math.max(start, end)];
  if (start > end) remarks.push("From was after To, so they have changed places.");
  if (high - low > LONGEST_RANGE) remarks.push(`A range is at most ${count(LONGEST_RANGE)} days.`);
  return {
    from: Math.max(low, high - LONGEST_RANGE),
    to: high,
    preset: (from ?? to) === undefined ? preset : "",
    remarks: [...new Set(remarks)],
  };
}
