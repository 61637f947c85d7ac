/** @import { Child } from "../dom.js" */
/** @import { Parameters } from "../feed.js" */
/** @import { Asking, Command, Described } from "../types.js" */
import { isoDate } from "../dates.js";
import { h } from "../dom.js";
import { pathOf, replyAt } from "../feed.js";
import { capital } from "../format.js";
import { whereOf } from "../state.js";
import { questionInRange } from "./in-range.js";
import { daysAhead, parse } from "./sets.js";

// What the views that ask questions have in common.

/**
 * The last date of the range whose users have had all their days. Later ones would pass for users who gave up.
 * @param {Asking} state
 * @param {string[]} sets
 * @param {number} [within] How many days after a date its sets may be worked out for.
 */
function lastDate(state, sets, within = 0) {
  const reach = (/** @type {string} */ set) => Math.max(0, daysAhead(parse(set)));
  return Math.min(state.to, state.asOf - Math.max(within + Math.max(0, ...sets.map(reach)), reach(state.filter)));
}

/**
 * The header's part of a question. If no date has had its days, the server is asked about them all, and says so.
 * @param {Asking} state
 * @param {string[]} sets
 * @param {number} [within]
 */
export function scopeOf(state, sets, within) {
  const last = lastDate(state, sets, within);
  const users = { where: whereOf(state) || undefined, by: state.by || undefined };
  return { ...users, from: isoDate(state.from), to: isoDate(last < state.from ? state.to : last) };
}

/**
 * A query with one row for the whole range, or one for each group.
 * @param {Asking} state
 * @param {{ set: string, of?: string, sum?: string }} sets
 */
export function rangeQuery(state, { set, of = "", sum }) {
  const sets = [set, of, sum ?? ""];
  const { from, to, ...users } = scopeOf(state, sets);
  const dated = questionInRange(state, set, of);
  // A total of dates that have not had their days would be a partial zero. One such date has no row, and a warning.
  const dates = dated.isTotal && lastDate(state, sets) >= state.from ? { from, to, total: "true" } : { date: to };
  return { set: dated.set, of: dated.of || undefined, sum, ...users, ...dates };
}

/**
 * The funnel route takes the number of the step that was `reached` as one more `step`.
 * @param {Asking} state
 * @param {string} route
 * @param {Parameters} parameters
 */
export const questionPath = ({ job, asOf }, route, { step = [], reached = [], ...parameters }) =>
  pathOf(job, route, { step: [step, reached].flat(), ...parameters, as_of: isoDate(asOf) });

/**
 * An answer, with the server's sentence for what it counted and its warnings.
 * @param {Asking} state
 * @param {"query" | "funnel" | "figures" | "drivers"} route
 * @param {Parameters} parameters
 * @param {AbortSignal} signal
 * @returns {Promise<Described<any>>}
 */
export async function ask(state, route, parameters, signal) {
  const path = questionPath(state, route, { ...parameters, describe: "true" });
  const { sentence, warnings, rows } = await replyAt(path, signal);
  return { sentence: asSentence(sentence), warnings: warnings.map(asSentence), rows };
}

/** @param {string} text */
const asSentence = (text) => capital(text.endsWith(".") ? text : `${text}.`);

/** @param {string} word */
const shellWord = (word) => (/^[\w./=,:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** The parameters whose flag has another name. */
const FLAGS = { reached: "step" };

/**
 * The command that gives the same rows.
 * @param {Asking} state
 * @param {Command} name
 * @param {Parameters} parameters
 */
export function commandOf({ about }, name, { set, step, ...flags }) {
  const options = Object.entries(flags).flatMap(([parameter, value]) => {
    const flag = `--${Reflect.get(FLAGS, parameter) ?? parameter}`;
    const isSwitch = ["total", "ids", "force", "dropped"].includes(parameter);
    return value === undefined ? [] : isSwitch ? [flag] : [flag, value].flat();
  });
  const start = about.commands[name];
  return start && [start, ...[set ?? step ?? [], options].flat().map(shellWord)].join(" ");
}

/**
 * A command with a button that copies it.
 * @param {string} id
 * @param {string} text
 */
export function copyable(id, text) {
  const click = (/** @type {Event} */ { currentTarget: button }) => {
    getSelection()?.selectAllChildren(document.getElementById(id) ?? document.body);
    // The clipboard's own interface is closed to a page served over plain HTTP.
    if (document.execCommand("copy") && button instanceof Element) button.textContent = "Copied";
  };
  // Another command gets a new button, which does not say that it has been copied.
  const copy = h("button", { id: `${id}-copy`, key: text, onClick: click }, "Copy");
  return h("div", { class: "command" }, h("code", { id }, text), copy);
}

/**
 * The last line of a question's form.
 * @param {Asking} state
 * @param {Command} name
 * @param {Parameters} parameters
 */
export function terminal(state, name, parameters) {
  const text = commandOf(state, name, parameters);
  return text && row("terminal", "In a terminal", copyable("command", text));
}

/**
 * A line of a question's form.
 * @param {string} id
 * @param {string} label
 * @param {Child} content
 */
export const row = (id, label, content) => h("div", { id, class: "slot" }, h("h3", {}, label), content);

/** @param {...Child} content */
export const line = (...content) => h("div", { class: "line" }, ...content);

/**
 * @param {string} id
 * @param {string} label
 * @param {...Child} rows
 */
export const formOf = (id, label, ...rows) => h("section", { id, class: "card", "aria-label": label }, ...rows);
