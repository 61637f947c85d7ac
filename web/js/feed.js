/** @import { Job, Source } from "./types.js" */
import { isoDate } from "./dates.js";
import { healthOf } from "./status.js";

const TOKEN_KEY = "bitcohort.token";
const PATIENCE_MS = { status: 10_000, figures: 90_000 };
/** A question that was dropped a moment ago may still hold its place at the server. */
const PAUSES_WHEN_BUSY_MS = [300, 700, 1500];
const MOST_KEPT_REPLIES = 16;

export const token = {
  get: () => localStorage.getItem(TOKEN_KEY),
  set: (/** @type {string} */ value) => localStorage.setItem(TOKEN_KEY, value),
  forget: () => localStorage.removeItem(TOKEN_KEY),
};

export class Refusal extends Error {
  /**
   * @param {number} status 0 when the feed did not answer.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether it may go away with nothing changed on the page. */
  get isPassing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** @typedef {Record<string, string | string[] | undefined>} Parameters */

/**
 * Relative, so the page also works under a proxy's prefix.
 * @param {Job} job
 * @param {string} route
 * @param {Parameters} [parameters]
 */
export function pathOf(job, route, parameters = {}) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value ?? []].flat().map((it) => [name, it]));
  return `api/jobs/${encodeURIComponent(job.name)}/${route}${pairs.length ? `?${new URLSearchParams(pairs)}` : ""}`;
}

/**
 * @param {string} path
 * @param {{ signal?: AbortSignal, bearer?: string | null }} [how] A request with no signal is a small one.
 * @returns {Promise<any>}
 */
export async function get(path, { signal, bearer = token.get() } = {}) {
  const limit = AbortSignal.timeout(signal ? PATIENCE_MS.figures : PATIENCE_MS.status);
  const request = {
    headers: new Headers(bearer ? { authorization: `Bearer ${bearer}` } : {}),
    signal: AbortSignal.any(signal ? [signal, limit] : [limit]),
  };
  const silence = () => Promise.reject(new Refusal(0, ""));
  let response = await fetch(path, request).catch(silence);
  for (const pause of PAUSES_WHEN_BUSY_MS) {
    if (response.status !== 429) break;
    await new Promise((resume) => setTimeout(resume, pause));
    response = await fetch(path, request).catch(silence);
  }
  if (response.ok) return response.json().catch(silence);
  const body = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(response.status, body.error);
}

/**
 * The replies since a run last published, the latest used last.
 * @type {Map<string, unknown>}
 */
const kept = new Map();

export const forgetReplies = () => kept.clear();

/**
 * Asks for rows, unless they were given already.
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<any[]>}
 */
export async function rowsAt(path, signal) {
  const rows = kept.get(path) ?? (await get(path, { signal }));
  signal.throwIfAborted();
  kept.delete(path);
  kept.set(path, rows);
  for (const old of [...kept.keys()].slice(0, -MOST_KEPT_REPLIES)) kept.delete(old);
  return rows;
}

/** @type {Source} */
export const feed = {
  live: true,
  jobs: () => get("api/jobs"),
  health: async (job) => healthOf(job, await get(pathOf(job, "status"))),

  // The published figures are worth showing whatever keeps the server from answering questions.
  names: (job) => get(pathOf(job, "names")).catch(() => undefined),

  figures(job, { from, to, metric, ...rest }, signal) {
    const parameters = { ...rest, metric: metric?.join(), from: isoDate(from), to: isoDate(to) };
    return rowsAt(pathOf(job, "figures", parameters), signal);
  },
};
