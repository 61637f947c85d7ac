/** @import { State } from "../types.js" */
import { choose, chosen } from "../choices.js";
import { switcher } from "../controls.js";
import { isoDate } from "../dates.js";
import { h, input, isTypedIn } from "../dom.js";
import { RANGES } from "../state.js";

/** A date field reports a change at each key, on its way through dates that nobody means. */
const TYPING_PAUSE_MS = 600;

/**
 * The date being typed. The other end is kept from before the first key, since a passing date may cross it.
 * @type {{ other: string, hasStep: boolean, timer?: number } | undefined}
 */
let draft;

function dropDraft() {
  clearTimeout(draft?.timer);
  draft = undefined;
}

addEventListener("popstate", dropDraft);

/** @param {State} state */
export function rangePickers(state) {
  const presets = { name: "range", label: "Range", options: Object.keys(RANGES), current: state.preset };
  return h(
    "div",
    { id: "range", class: "controls" },
    switcher(presets, (range) => (range === "all" ? "All" : range), { from: "", to: "", asof: "" }),
    h("div", { class: "dates" }, dateField(state, "from", "to"), "–", dateField(state, "to", "from")),
  );
}

/**
 * However many keys it takes, one edit is one step for Back.
 * @param {State} state
 * @param {"from" | "to"} end
 * @param {"from" | "to"} otherEnd
 */
function dateField(state, end, otherEnd) {
  const value = isoDate(state[end]);
  /** @param {HTMLInputElement} field */
  const apply = (field) => {
    if (!draft) return;
    // A year is typed through 0002, 0020 and 0202.
    const isWhole = /^[1-9]\d{3}-/.test(field.value);
    // A date that passes the other end takes it along, since the reader is about to type that one too.
    const hasPassed = end === "from" ? field.value > draft.other : field.value < draft.other;
    const other = hasPassed ? field.value : draft.other;
    const changes = { range: "", asof: "", from: other, to: other, [end]: field.value };
    const amend = draft.hasStep;
    draft.hasStep ||= isWhole && field.value !== chosen(end);
    // With no change, the field goes back to the date on show.
    choose(isWhole ? changes : {}, { amend });
  };
  const finish = (/** @type {Event} */ { currentTarget }) => {
    apply(/** @type {HTMLInputElement} */ (currentTarget));
    dropDraft();
  };
  const change = (/** @type {Event} */ event) => {
    const field = /** @type {HTMLInputElement} */ (event.currentTarget);
    draft ??= { other: isoDate(state[otherEnd]), hasStep: false };
    clearTimeout(draft.timer);
    if (isTypedIn(field)) draft.timer = setTimeout(() => apply(field), TYPING_PAUSE_MS);
    else finish(event);
  };
  const keydown = (/** @type {Event} */ event) => {
    if (event instanceof KeyboardEvent && event.key === "Enter") finish(event);
  };
  const limits = { min: isoDate(state.health.dates.first), max: isoDate(state.health.dates.last) };
  const label = end === "from" ? "From" : "To";
  const listeners = { onChange: change, onKeyDown: keydown, onBlur: finish };
  return input({ id: end, type: "date", required: true, "aria-label": label, ...limits, value, ...listeners });
}
