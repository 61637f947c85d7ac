/** @import { Attributes, Child } from "./dom.js" */
/** @import { Job, State } from "./types.js" */
import { toJob, toTab } from "./choices.js";
import { link } from "./controls.js";
import { createRef, freshKey, h, variables } from "./dom.js";
import { Refusal, token } from "./feed.js";
import { segmentsOf } from "./state.js";

/**
 * What stands in place of the charts when there are none to show.
 * @param {string} heading
 * @param {...Child} content
 */
export const notice = (heading, ...content) =>
  h("section", { id: "notice", class: "card" }, h("h2", {}, heading), ...content);

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/** @param {number} height Of what it replaces, so that the page does not jump. */
export const waiting = (height) =>
  h(
    "div",
    { id: "waiting", role: "status", style: variables({ height: `${height}px` }) },
    h("p", {}, "Waiting for the server…"),
  );

/** @param {State} state */
export function nothingYet({ source, health }) {
  if (!source.live) return notice("No figures yet", h("p", {}, "This report was made with no figures in it."));
  const advice = ["The charts appear once ", code("bitcohort run"), " has published a closed day."];
  return notice(health.failed ? "No run has succeeded yet" : "No figures yet", h("p", {}, ...advice));
}

/** @param {Child[]} links */
const offers = (links) => h("p", { class: "offers" }, ...links);

/**
 * @param {string} name
 * @param {Job[]} jobs
 */
export const noSuchJob = (name, jobs) =>
  notice(`There is no job named “${name}”`, offers(jobs.map((job) => link({}, toJob(job.name), job.name))));

/** @param {State} state */
export function noSuchSegment({ job, segment }) {
  const links = segmentsOf(job).map((name) => link({}, { segment: name }, name || "All users"));
  return notice(`${job.name} has no segment named “${segment}”`, offers(links));
}

const overviewLink = () => offers([link({}, { ...toTab(""), where: "", by: "" }, "Show the published figures")]);

/** @param {State} state */
export function noQuestions({ source }) {
  const reason = source.live
    ? "The server cannot list this job’s events and dimensions. This page keeps trying."
    : "A report file holds only published figures.";
  return notice("No question can be asked here", h("p", {}, reason), overviewLink());
}

/**
 * What went wrong, and what to do about it.
 * @param {unknown} error
 * @returns {Child[]}
 */
export function advice(error) {
  const status = error instanceof Refusal ? error.status : -1;
  const check = ["Whoever runs it can find the cause with ", code("bitcohort check"), "."];
  if (status === 0) return ["The server does not answer. Check your connection, and that bitcohort is still running."];
  if (status === 429) return ["The server is busy with other questions."];
  if (status === 503) return ["The server cannot reach the job’s data: its storage may be down. ", ...check];
  if (status >= 500) return ["The server could not read the job’s data. ", ...check];
  return [status < 0 ? "The page itself failed. Reload it." : "The server refused the request."];
}

/** @param {unknown} error */
export function failed(error) {
  const status = error instanceof Refusal ? error.status : -1;
  const message = error instanceof Error ? error.message : String(error);
  const reason = h("pre", { role: "alert" }, message);
  if (status === 400) return notice("This question cannot be answered", reason, overviewLink());
  if (status === 409) return notice("This view needs the job’s history", reason, overviewLink());
  return notice(
    "The figures cannot be read",
    h("p", { role: "alert" }, ...advice(error)),
    error instanceof Refusal && error.isPassing && h("p", {}, "This page keeps trying."),
    message && h("details", {}, h("summary", {}, "Details"), h("pre", {}, message)),
  );
}

/**
 * @param {string} id
 * @param {string} label
 * @param {Attributes} attributes
 */
export const tokenField = (id, label, attributes) =>
  h("input", { id, type: "password", required: true, pattern: " *[!-~]+ *", "aria-label": label, ...attributes });

/** @param {() => void} retry */
export function tokenForm(retry) {
  /** @type {{ current: HTMLInputElement | null }} */
  const field = createRef();
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    token.set(field.current?.value.trim() ?? "");
    retry();
  };
  const refused = token.get() !== null;
  token.forget();
  queueMicrotask(() => field.current?.focus());
  return notice(
    "Enter the read token",
    h("p", {}, "Ask whoever runs this dashboard for it. This browser will remember it."),
    h(
      "form",
      { key: freshKey(), onSubmit: submit },
      tokenField("token", "Token", { ref: field }),
      h("button", {}, "Open"),
    ),
    refused && h("p", { class: "down", role: "alert" }, "That token was not accepted."),
  );
}

/** @param {boolean} live */
export function footer(live) {
  const click = () => {
    token.forget();
    location.reload();
  };
  return [
    "Exact counts by bitcohort",
    live && h("a", { href: "openapi.json" }, "API"),
    live && token.get() !== null && h("button", { id: "forget", onClick: click }, "Forget the token"),
  ];
}
