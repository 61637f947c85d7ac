/** @typedef {{ columns: string[], rows: object[] }} Sheet */

const FIGURE_COLUMNS = "metric period date segment cohort n through users base rate status partial".split(" ");

/**
 * @param {object[]} rows
 * @param {string[]} [more] Columns between the feed's own and `caveat`, which is always last.
 * @returns {Sheet}
 */
export function figureSheet(rows, more = []) {
  const amounts = ["sum", "mean", "lifetime_value"].filter((column) => rows.some((row) => column in row));
  return { columns: [...FIGURE_COLUMNS, ...amounts, ...more, "caveat"], rows };
}

/** @param {unknown} value */
function field(value) {
  if (typeof value !== "string") return String(value ?? "");
  // A spreadsheet would run a name that starts like a formula.
  const text = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/**
 * Saves a file from the page itself, so that a report file can do it too.
 * @param {string} name
 * @param {string} type
 * @param {string} text
 */
export function save(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {string} name
 * @param {Sheet} sheet
 */
export function download(name, { columns, rows }) {
  const lines = [columns, ...rows.map((row) => columns.map((column) => field(Reflect.get(row, column))))];
  save(`${name}.csv`, "text/csv", `${lines.join("\n")}\n`);
}
