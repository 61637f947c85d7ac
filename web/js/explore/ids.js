/** @import { Parameters } from "../feed.js" */
/** @import { Asking } from "../types.js" */
import { fileName } from "../card.js";
import { download } from "../csv.js";
import { dayOf, longDate } from "../dates.js";
import { h } from "../dom.js";
import { get, pathOf, Refusal } from "../feed.js";
import { counted } from "../format.js";
import { advice, tokenField } from "../notices.js";

/**
 * Saves the users behind an answer. The app token can also check users in, so the page never keeps it.
 * @param {Asking} state
 * @param {Parameters & { from: string, to: string }} parameters
 * @param {string[]} variant
 */
export function idsForm(state, { from, to, by: _, ...question }, variant) {
  const token = tokenField("app-token", "App token");
  Object.assign(token, { placeholder: "App token", autocomplete: "off" });
  const which = h(
    "select",
    { id: "ids-dates", "aria-label": "Which users" },
    h("option", { value: "day" }, `Of ${longDate(dayOf(to))}`),
    h("option", { value: "range" }, "Of the whole range"),
  );
  const outcome = h("p", { id: "ids-outcome", role: "status" });
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const isDay = which.value === "day";
    const dates = isDay ? { date: to } : { from, to, total: "true" };
    const path = pathOf(state.job, "query", { ...question, ...dates, ids: "true" });
    outcome.replaceChildren("Listing the users…");
    try {
      /** @type {string[]} */
      const ids = await get(path, { signal: new AbortController().signal, bearer: token.value.trim() });
      const span = { from: dayOf(isDay ? to : from), to: dayOf(to) };
      const name = fileName({ ...state, ...span, by: "" }, ["ids", ...variant]);
      download(name, { columns: ["user"], rows: ids.map((user) => ({ user })) });
      outcome.replaceChildren(`Saved ${counted(ids.length, "id")}.`);
    } catch (error) {
      outcome.replaceChildren(...refusal(error).flatMap((part) => part || []));
    }
  };
  return h(
    "details",
    { id: "ids", class: "card" },
    h("summary", { id: "ids-open" }, "Download these users’ ids"),
    h("p", { class: "muted" }, "Naming users takes the app token, which this page does not keep."),
    h("form", { submit }, which, token, h("button", { id: "ids-save" }, "Download")),
    outcome,
  );
}

/** @param {unknown} error */
function refusal(error) {
  if (!(error instanceof Refusal) || error.isPassing) return advice(error);
  return [error.status === 401 ? "That token was not accepted." : error.message];
}
