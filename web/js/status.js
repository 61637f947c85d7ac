/** @import { Health, Job, Status } from "./types.js" */
import { dayOf, runs } from "./dates.js";

const EXIT_INCOMPLETE = 3;

/**
 * @param {Job} job
 * @param {Status} status
 * @returns {Health}
 */
export function healthOf(job, status) {
  const first = dayOf(job.since);
  const newest = status.newest_day === null ? null : dayOf(status.newest_day);
  const gaps = runs([...status.gaps, ...status.shrunk].map(dayOf));
  const processed = Math.max(newest ?? first - 1, gaps.at(-1)?.last ?? -Infinity);
  const closed = job.last_closed_day ? dayOf(job.last_closed_day) : processed;
  const { exit_code: code = 0, error } = status.last_run ?? {};
  return {
    edition: JSON.stringify([job, { ...status, lease: null }]),
    dates: { first, last: newest ?? first },
    newest,
    overdue: closed > processed ? { first: processed + 1, last: closed } : null,
    lastSuccess: status.last_success,
    // A run that met a gap has published all it could, and the gap is told of by itself.
    failure: [0, EXIT_INCOMPLETE].includes(code) ? null : (error ?? `exit code ${code}`),
    running: status.lease !== null,
    gaps,
  };
}
