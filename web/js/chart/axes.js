/** @import { Axis, Day } from "../types.js" */
import { isoDate, monthName, periodName, shortDate, step } from "../dates.js";

/**
 * @param {Day[]} days The first days of consecutive periods.
 * @param {string} period
 * @returns {Axis}
 */
export function dateAxis(days, period) {
  const long = period === "month" || (days.at(-1) ?? 0) - (days[0] ?? 0) > 200;
  const month = (/** @type {Day} */ day) => isoDate(day).slice(0, 7);
  const startsMonth = (/** @type {Day} */ day) => month(day) !== month(step(day, period, -1));
  const candidates = [...days.entries()].filter(([, day]) => !long || startsMonth(day));
  return {
    positions: [...days.keys()],
    title: (index) => periodName(days[index] ?? 0, period),
    ticks(most) {
      const least = Math.ceil(candidates.length / most);
      const every = period === "day" && !long && least > 3 ? Math.ceil(least / 7) * 7 : least;
      const chosen = candidates.filter((_, at) => at % every === 0);
      return new Map(chosen.map(([index, day]) => [index, long ? monthName(day) : shortDate(day)]));
    },
  };
}

/**
 * @param {number[]} positions Ascending whole numbers.
 * @param {(position: number) => string} title
 * @param {(position: number) => string} label
 * @returns {Axis}
 */
export function numberAxis(positions, title, label) {
  const [first = 0, last = 0] = [positions[0], positions.at(-1)];
  return {
    positions,
    title: (index) => title(positions[index] ?? 0),
    ticks(most) {
      const shortLabels = label(last).length < 4;
      const room = Math.ceil((last - first + 1) / (shortLabels ? 2.5 * most : most));
      const ticks = new Map();
      let free = first;
      for (const position of positions) {
        if (position < free) continue;
        ticks.set(position, label(position));
        free = position + room;
      }
      return ticks;
    },
  };
}
