/** @import { Health, Job, Names, Source, State, Tab } from "./types.js" */
import { chosen, chosenAmong } from "./choices.js";
import { dayOf, isoDate, longDate } from "./dates.js";
import { both, quoted } from "./explore/sets.js";
import { count } from "./format.js";

/** @type {Record<string, number>} */
export const RANGES = { "30d": 30, "90d": 90, "1y": 365, all: Infinity };
/** @type {Tab[]} */
export const TABS = ["overview", "explore", "funnel", "compare"];
/** The feed refuses a longer range, and the page asks for up to a month before it. */
const LONGEST_RANGE = 3620;

/** @param {string} value */
export const isControl = (value) => value.toLowerCase() === "control";

/** @param {Job} job */
export const segmentsOf = (job) => [...(job.segmentsOnly ? [] : [""]), ...job.segments];

/**
 * @param {Source} source
 * @param {Job} job
 * @param {{ health: Health, names: Names | undefined }} standing
 * @returns {State}
 */
export function stateOf(source, job, { health, names }) {
  const tab = /** @type {Tab} */ (chosenAmong("view", TABS));
  const experiment = names?.dimensions.find(({ values }) => values.some(isControl));
  const usualGroups = (experiment ?? names?.dimensions[0])?.name ?? "";
  return {
    source,
    job,
    health,
    names,
    tab,
    segment: chosen("segment") || (segmentsOf(job)[0] ?? ""),
    filter: chosen("where").trim(),
    by: chosen("by") || (tab === "compare" ? usualGroups : ""),
    ...rangeOf(health, source.live ? "90d" : "all"),
  };
}

/**
 * The segment and the filter as one set. It is empty for all users.
 * @param {State} state
 */
export const whereOf = ({ segment, filter }) => both(segment && quoted(segment), filter);

/**
 * The range in the URL, kept within what is published. A preset follows the newest day.
 * @param {Health} health
 * @param {string} usual The preset when there is none in the URL.
 */
function rangeOf({ dates: { first, last } }, usual) {
  /** @type {string[]} */
  const remarks = [];
  const [from, to] = ["from", "to"].map((name) => {
    const date = chosen(name);
    const day = dayOf(date);
    if (!Number.isInteger(day) || isoDate(day) !== date) {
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
