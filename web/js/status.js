/** @import { Checkup, Health, Job } from "./types.js" */
import { dayOf } from "./dates.js";

/**
 * @param {Job} job
 * @param {Checkup} checkup
 * @returns {Health}
 */
export function healthOf(job, checkup) {
  const first = dayOf(job.since);
  const newest = checkup.newest_day === null ? null : dayOf(checkup.newest_day);
  const gaps = checkup.gaps.map((gap) => ({ first: dayOf(gap.first), last: dayOf(gap.last) }));
  return { ...checkup, dates: { first, last: newest ?? first }, newest, gaps };
}
