/** @import { Child } from "../dom.js" */
/** @import { Parameters } from "../feed.js" */
/** @import { Asking } from "../types.js" */
import { fileName } from "../card.js";
import { save } from "../csv.js";
import { byId, createRef, freshKey, h, patch, withCode } from "../dom.js";
import { get, Refusal } from "../feed.js";
import { count, counted } from "../format.js";
import { advice, code, tokenField } from "../notices.js";
import { commandOf, copyable, questionPath } from "./question.js";
import { both, quoted } from "./sets.js";

/**
 * @typedef {object} Listing The users behind one number.
 * @property {"query" | "funnel"} route
 * @property {Parameters} parameters Of the question that gave the number.
 * @property {{ value: string | null, partial: boolean }} row
 * @property {number} users
 * @property {string[]} variant For the file's name.
 */

/**
 * A number of users, as a button that offers their ids.
 * @param {Asking} state
 * @param {string} id
 * @param {Listing} listing
 * @param {Child} [caption]
 */
export function idsButton(state, id, listing, caption = count(listing.users)) {
  if (listing.users === 0) return h("span", {}, caption);
  const attributes = { id, class: "ids saves", title: "Download these users’ ids", "aria-haspopup": "dialog" };
  return h("button", { ...attributes, onClick: () => offer(state, listing) }, caption);
}

/**
 * "412 of 1,000", each a button.
 * @param {Asking} state
 * @param {string} id
 * @param {Omit<Listing, "users" | "route"> & { row: { users: number, base: number | null } }} listing Of a query.
 */
export function countButtons(state, id, { parameters, row, variant }) {
  const own = idsButton(state, `${id}-ids`, { route: "query", parameters, row, users: row.users, variant });
  if (row.base === null) return own;
  const ofBase = { ...parameters, set: parameters.of, of: undefined };
  const listing = { parameters: ofBase, row, users: row.base, variant: [String(parameters.of)] };
  return h("span", {}, own, " of ", idsButton(state, `${id}-base-ids`, { route: "query", ...listing }));
}

/**
 * The question that has the listing's row as its only one.
 * @param {Listing} listing
 * @returns {Parameters}
 */
function parametersOf({ parameters: { by, where = "", against: _, sum: __, ...question }, row }) {
  const group = by ? `${quoted(String(by))}=${quoted(row.value ?? "")}` : "";
  return {
    ...question,
    where: both(String(where), group) || undefined,
    ids: "true",
    force: row.partial ? "true" : undefined,
  };
}

/**
 * @param {Asking} state
 * @param {Listing} listing
 */
function offer(state, listing) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("ids"));
  const command = commandOf(state, listing.route, parametersOf(listing));
  const withoutToken = [
    h("p", {}, "This server lists no ids, because it was started without ", code("BITCOHORT_APP_TOKEN"), "."),
    command && h("p", { class: "muted" }, "This command prints them:"),
    command && copyable("ids-command", command),
  ];
  patch(
    dialog,
    h("h2", { id: "ids-title" }, `The ids of ${counted(listing.users, "user")}`),
    listing.row.partial && h("p", { class: "warning" }, "This number is partial, and so is its list."),
    ...(state.about.lists_ids ? tokenForm(state, listing) : withoutToken),
    h("button", { id: "ids-close", onClick: () => dialog.close() }, "Close"),
  );
  // The app token can also check users in, so the page does not keep it.
  dialog.addEventListener("close", () => dialog.open || patch(dialog), { once: true });
  dialog.showModal();
}

/**
 * @param {Asking} state
 * @param {Listing} listing
 */
function tokenForm(state, listing) {
  /** @type {{ current: HTMLInputElement | null }} */
  const token = createRef();
  /** @type {{ current: HTMLElement | null }} */
  const outcome = createRef();
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const [bearer, place] = [token.current?.value.trim(), outcome.current];
    const say = (/** @type {Child[]} */ ...words) => place && patch(place, ...words);
    say("Listing the users…");
    try {
      const path = questionPath(state, listing.route, parametersOf(listing));
      /** @type {string[]} */
      const ids = await get(path, { signal: new AbortController().signal, bearer });
      const group = listing.row.value === null ? "" : `${state.by}=${listing.row.value}`;
      saveIds(fileName({ ...state, by: "" }, ["ids", ...listing.variant, group]), ids);
      say(`Saved ${counted(ids.length, "id")}.`);
    } catch (error) {
      say(...refusal(error));
    }
  };
  const field = tokenField("app-token", "App token", { ref: token, placeholder: "App token", autocomplete: "off" });
  return [
    h("p", { class: "muted" }, "Naming users takes the app token, which this page does not keep."),
    h("form", { key: freshKey(), onSubmit: submit }, field, h("button", { id: "ids-save" }, "Download")),
    h("p", { key: freshKey(), id: "ids-outcome", ref: outcome, role: "status" }),
  ];
}

/**
 * Ids are saved exactly as they are. That rules out CSV, since a spreadsheet would run one that starts with = or +.
 * @param {string} name
 * @param {string[]} ids
 */
function saveIds(name, ids) {
  if (ids.some((id) => /[\r\n]/.test(id))) save(`${name}.json`, "application/json", `${JSON.stringify(ids)}\n`);
  else save(`${name}.txt`, "text/plain", ids.map((id) => `${id}\n`).join(""));
}

/** @param {unknown} error */
function refusal(error) {
  if (!(error instanceof Refusal) || error.isPassing) return advice(error);
  return error.status === 401 ? ["That token was not accepted."] : withCode(error.message);
}
