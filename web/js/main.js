/** @import { Child } from "./dom.js" */
/** @import { Asking, Job, Standing, State } from "./types.js" */
import { drawCharts } from "./chart/plot.js";
import { chosen, note, rememberOwnChoices } from "./choices.js";
import { isoDate } from "./dates.js";
import { byId, endTyping, keepingFocus, patch } from "./dom.js";
import { compare } from "./explore/compare.js";
import { drivers } from "./explore/drivers.js";
import { filterForm } from "./explore/filter.js";
import { funnel } from "./explore/funnel.js";
import { query } from "./explore/query.js";
import { retention } from "./explore/retention.js";
import { revenue } from "./explore/revenue.js";
import { feed, forgetReplies, Refusal } from "./feed.js";
import { header } from "./header/header.js";
import { warnings } from "./header/health.js";
import { failed, footer, noQuestions, noSuchJob, noSuchSegment, nothingYet, tokenForm, waiting } from "./notices.js";
import { overview } from "./overview/overview.js";
import { presence } from "./overview/presence.js";
import { reportSource } from "./report.js";
import { segmentsOf, stateOf } from "./state.js";
import { hideTip } from "./tooltip.js";

const POLL_MS = 4000;
/** How long figures may stand, dimmed, under controls that have moved on. */
const GRACE_MS = 1000;
const QUESTIONS = { explore: query, funnel, retention, revenue, compare, drivers };

const embedded = document.getElementById("report")?.textContent;
const source = embedded ? reportSource(JSON.parse(embedded)) : feed;
const [main, figures] = [byId("main"), byId("figures")];
// Preact starts from an empty element, so the note for browsers that run no scripts is taken out.
figures.replaceChildren();

// What the server last said. With the URL, it is all that the page is drawn from.
/** @type {Job[]} */
let jobs = [];
/** @type {Map<string, Standing>} */
const standings = new Map();
/**
 * Why the server could not be asked how a job stands, by the job's name.
 * @type {Map<string | undefined, unknown>}
 */
const outages = new Map();
/**
 * Why there are no figures on the page.
 * @type {unknown}
 */
let failure;

const chosenJob = () => (chosen("job") ? jobs.find(({ name }) => name === chosen("job")) : jobs[0]);

function currentState() {
  const job = chosenJob();
  const standing = job && standings.get(job.name);
  return standing && stateOf(source, job, standing);
}

/** Asks how the chosen job stands, and says whether its figures may have changed. */
async function learn() {
  jobs = await source.jobs();
  const job = chosenJob();
  if (!job) return false;
  if (source.live && !chosen("job")) note({ job: job.name });
  const [before, health] = [standings.get(job.name), await source.health(job)];
  const hasPublished = before?.health.revision !== health.revision || !before;
  const names = hasPublished || !before?.names ? ((await source.names(job)) ?? before?.names) : before.names;
  if (hasPublished) forgetReplies();
  standings.set(job.name, { health, names, about: (!hasPublished && before?.about) || (await source.about(job)) });
  return hasPublished || names !== before?.names;
}

const needsToken = () => failure instanceof Refusal && failure.status === 401;

/**
 * @param {State} state
 * @returns {state is Asking}
 */
const canAsk = (state) => state.names !== undefined && state.about !== undefined;

function drawControls() {
  const state = needsToken() ? undefined : currentState();
  const outage = outages.get(chosenJob()?.name);
  const isCutOff = !!outage || (failure instanceof Refusal && failure.isPassing && failure.status !== 429);
  const asks = state && canAsk(state) && state.health.newest !== null;
  // A link to an answer must give that answer after the next run too.
  if (asks && state.tab !== "overview" && !chosen("asof")) note({ asof: isoDate(state.asOf) });
  rememberOwnChoices();
  document.title = [chosenJob()?.name, state?.segment, state?.filter, "bitcohort"].filter(Boolean).join(" · ");
  keepingFocus(() => {
    patch(byId("header"), ...(needsToken() ? [] : header(jobs, chosenJob(), state, isCutOff)));
    patch(byId("warnings"), ...(state ? warnings(state, failure ? undefined : outage) : []));
    patch(
      byId("forms"),
      asks && filterForm(state),
      asks && state.tab !== "overview" && QUESTIONS[state.tab].form(state),
    );
    patch(byId("footer"), ...footer(source.live));
  });
}

/**
 * What goes under the controls. It comes again when there is more to show.
 * @param {State | undefined} state
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Child[]>}
 */
async function* content(state, signal) {
  if (!state) yield [noSuchJob(chosen("job"), jobs)];
  else if (!segmentsOf(state.job).includes(state.segment)) yield [noSuchSegment(state)];
  else if (state.health.newest === null) yield [state.job.presence && presence(state.job), nothingYet(state)];
  else if (!canAsk(state) && (state.tab !== "overview" || state.filter || state.by)) yield [noQuestions(state)];
  else if (state.tab === "overview") yield* overview(state, signal);
  else if (canAsk(state)) yield* QUESTIONS[state.tab].answer(state, signal);
}

let showing = new AbortController();

/** The id of a button that saves a file, and was clicked while its figures were those of an earlier question. */
let waitingToSave = "";

// Leaving a field asks its question, so a click straight from the field comes before the answer does.
figures.addEventListener(
  "click",
  (event) => {
    const button = event.target instanceof Element && event.target.closest(".outdated .saves");
    if (!button) return;
    event.stopPropagation();
    waitingToSave = button.id;
  },
  true,
);

/**
 * Draws the page for the URL. The next call ends this one, so a slow answer never replaces a newer one.
 * @param {{ isRefresh?: boolean }} [how] In a refresh, what is on the page still answers the controls.
 */
async function show({ isRefresh = false } = {}) {
  showing.abort();
  showing = new AbortController();
  const { signal } = showing;
  const wait = () => signal.aborted || keepingFocus(() => patch(figures, waiting(figures.offsetHeight)));
  const grace = isRefresh ? undefined : setTimeout(wait, GRACE_MS);
  const draw = (/** @type {Child[]} */ cards) => {
    clearTimeout(grace);
    hideTip();
    figures.classList.remove("outdated");
    drawControls();
    keepingFocus(() => patch(figures, ...cards));
    drawCharts();
    if (waitingToSave) document.getElementById(waitingToSave)?.click();
    waitingToSave = "";
  };
  main.ariaBusy = "true";
  figures.classList.toggle("outdated", !isRefresh);
  if (!isRefresh && !needsToken()) failure = undefined;
  drawControls();
  try {
    if (!currentState() || needsToken()) await learn();
    signal.throwIfAborted();
    if (needsToken()) failure = undefined;
    drawControls();
    for await (const cards of content(currentState(), signal)) {
      signal.throwIfAborted();
      failure = undefined;
      draw(cards);
    }
  } catch (error) {
    if (signal.aborted) return;
    const isRepeat = isRefresh && String(error) === String(failure);
    failure = error;
    if (!isRepeat) draw([needsToken() ? tokenForm(show) : failed(error)]);
  }
  main.ariaBusy = "false";
}

let isPolling = false;

/** A tab left open, or a screen on a wall, shows each run's figures and each outage as they come. */
async function poll() {
  if (isPolling || document.hidden || needsToken()) return;
  isPolling = true;
  const polled = chosenJob()?.name;
  try {
    const hasChanged = await learn();
    outages.delete(polled);
    const isIdle = main.ariaBusy === "false";
    if (hasChanged) show({ isRefresh: !figures.classList.contains("outdated") });
    else if (isIdle && failure instanceof Refusal && failure.isPassing) show({ isRefresh: true });
  } catch (error) {
    outages.set(polled, error);
    // The token has been changed.
    if (error instanceof Refusal && error.status === 401) {
      standings.clear();
      show();
    }
  }
  isPolling = false;
  drawControls();
}

addEventListener("choice", () => show());
addEventListener("popstate", () => {
  endTyping();
  show();
});
// Canvases do not follow the style sheet by themselves.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => show());
if (source.live) {
  document.addEventListener("visibilitychange", poll);
  setInterval(poll, POLL_MS);
}
show();
