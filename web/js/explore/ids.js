/** @import { Parameters } from "../feed.js" */
/** @import { Asking } from "../types.js" */
import { fileName } from "../card.js";
import { download } from "../csv.js";
import { dayOf, longDate } from "../dates.js";
import { byId, freshKey, h, patch } from "../dom.js";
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
  const token = tokenField("app-token", "App token", { placeholder: "App token", autocomplete: "off" });
  const which = h(
    "select",
    { id: "ids-dates", "aria-label": "Which users" },
    h("option", { value: "day" }, `Of ${longDate(dayOf(to))}`),
    h("option", { value: "range" }, "Of the whole range"),
  );
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const entry = (/** @type {string} */ id) => /** @type {HTMLInputElement | HTMLSelectElement} */ (byId(id)).value;
    const outcome = byId("ids-outcome");
    const isDay = entry("ids-dates") === "day";
    const dates = isDay ? { date: to } : { from, to, total: "true" };
    const path = pathOf(state.job, "query", { ...question, ...dates, ids: "true" });
    patch(outcome, "Listing the users…");
    try {
      /** @type {string[]} */
      const ids = await get(path, { signal: new AbortController().signal, bearer: entry("app-token").trim() });
      const span = { from: dayOf(isDay ? to : from), to: dayOf(to) };
      const name = fileName({ ...state, ...span, by: "" }, ["ids", ...variant]);
      download(name, { columns: ["user"], rows: ids.map((user) => ({ user })) });
      patch(outcome, `Saved ${counted(ids.length, "id")}.`);
    } catch (error) {
      patch(outcome, ...refusal(error));
    }
  };
  return h(
    "details",
    { id: "ids", key: freshKey(), class: "card" },
    h("summary", { id: "ids-open" }, "Download these users’ ids"),
    h("p", { class: "muted" }, "Naming users takes the app token, which this page does not keep."),
    h("form", { onSubmit: submit }, which, token, h("button", { id: "ids-save" }, "Download")),
    h("p", { id: "ids-outcome", role: "status" }),
  );
}

/** @param {unknown} error */
function refusal(error) {
  if (!(error instanceof Refusal) || error.isPassing) return advice(error);
  return [error.status === 401 ? "That token was not accepted." : error.message];
}
