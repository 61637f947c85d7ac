/** @import { Job, Source } from "./types.js" */
import { isoDate } from "./dates.js";
import { healthOf } from "./status.js";

const TOKEN_KEY = "bitcohort.token";
const PATIENCE_MS = { status: 10_000, figures: 90_000 };
/** A question that was dropped a moment ago may still hold its place at the server. */
const PAUSES_WHEN_BUSY_MS = [300, 700, 1500];
const MOST_KEPT_REPLIES = 32;

/** @type {string | null} */
let tokenInMemory = null;

/**
 * A browser that is set to block storage throws at any use of it.
 * @param {(storage: Storage) => string | null | void} use
 */
function withStorage(use) {
  try {
    return use(localStorage) ?? null;
  } catch {
    return null;
  }
}

/** The read token. Where the browser will not store it, it lasts until the page is left. */
export const token = {
  get: () => tokenInMemory ?? withStorage((storage) => storage.getItem(TOKEN_KEY)),
  /** @param {string} value */
  set(value) {
    tokenInMemory = value;
    withStorage((storage) => storage.setItem(TOKEN_KEY, value));
  },
  forget() {
    tokenInMemory = null;
    withStorage((storage) => storage.removeItem(TOKEN_KEY));
  },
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
 * Asks for a reply, unless it was given already.
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function replyAt(path, signal) {
  const reply = kept.get(path) ?? (await get(path, { signal }));
  signal.throwIfAborted();
  kept.delete(path);
  kept.set(path, reply);
  for (const old of [...kept.keys()].slice(0, -MOST_KEPT_REPLIES)) kept.delete(old);
  return reply;
}

/** @type {Source} */
export const feed = {
  live: true,
  jobs: () => get("api/jobs"),
  health: async (job) => healthOf(job, await get(pathOf(job, "health"))),

  // The published figures are worth showing whatever keeps the server from answering questions.
  names: (job) =>
    get(pathOf(job, "names"))
      .then((it) => ({ amounts: [], ...it }))
      .catch(() => undefined),
  about: (job) => get(pathOf(job, "about")),

  outline(job, { from, isOnRequest }, signal) {
    return replyAt(pathOf(job, "series", isOnRequest ? { on_request: "true" } : { from: isoDate(from) }), signal);
  },

  figures(job, { from, to, metric, ...rest }, signal) {
    const parameters = { ...rest, metric: metric?.join(), from: isoDate(from), to: isoDate(to) };
    return replyAt(pathOf(job, "figures", parameters), signal);
  },
};
