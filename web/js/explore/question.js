/** @import { Parameters } from "../feed.js" */
/** @import { Asking } from "../types.js" */
import { isoDate, longDate, spanName } from "../dates.js";
import { h } from "../dom.js";
import { pathOf, Refusal, rowsAt } from "../feed.js";
import { counted } from "../format.js";
import { whereOf } from "../state.js";
import { daysAhead, parse } from "./sets.js";

// What the views that ask questions have in common.

/**
 * The header's part of a question. Dates that read a day that has not closed are left out.
 * @param {Asking} state
 * @param {string[]} sets
 * @param {number} [within] How many days after a date its sets may be worked out for.
 */
export function scopeOf(state, sets, within = 0) {
  const reach = (/** @type {string} */ set) => Math.max(0, daysAhead(parse(set)));
  const ahead = within + Math.max(...sets.map(reach)) + reach(state.filter);
  const last = Math.min(state.to, state.health.dates.last - ahead);
  const users = { where: whereOf(state) || undefined, by: state.by || undefined };
  return {
    last,
    dates: spanName({ first: state.from, last }),
    parameters: { ...users, from: isoDate(state.from), to: isoDate(Math.max(state.from, last)) },
    /** Refuses a range with no date that can be answered. */
    check() {
      const reason = `It reads ${counted(ahead, "day")} ahead, so the range must start by ${longDate(last)}.`;
      if (last < state.from) throw new Refusal(400, reason);
    },
  };
}

/**
 * @param {Asking} state
 * @param {"query" | "funnel"} route
 * @param {Parameters} parameters
 * @param {AbortSignal} signal
 */
export const ask = ({ job }, route, parameters, signal) => rowsAt(pathOf(job, route, parameters), signal);

/** @param {string} word */
const shellWord = (word) => (/^[\w./=,:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/**
 * The command that gives the same rows.
 * @param {Asking} state
 * @param {"query" | "funnel"} name
 * @param {Parameters} parameters
 */
export function command({ job }, name, { set, step, ...flags }) {
  const options = Object.entries(flags).flatMap(([flag, value]) => {
    return value === undefined ? [] : flag === "total" ? ["--total"] : [`--${flag}`, value].flat();
  });
  const text = ["bitcohort", name, `${job.name}.toml`, set ?? step ?? [], options].flat().map(shellWord).join(" ");
  const click = (/** @type {Event} */ { currentTarget: button }) => {
    getSelection()?.selectAllChildren(document.getElementById("command") ?? document.body);
    // The clipboard's own interface is closed to a page served over plain HTTP.
    if (document.execCommand("copy") && button instanceof Element) button.textContent = "Copied";
  };
  // Another command gets a new button, which does not say that it has been copied.
  const copy = h("button", { id: "copy", key: text, onClick: click }, "Copy");
  return h(
    "div",
    { id: "terminal", class: "slot" },
    h("h3", {}, "In a terminal"),
    h("div", { class: "command" }, h("code", { id: "command" }, text), copy),
  );
}
