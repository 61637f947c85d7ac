import type { Child } from "./dom.js";

/** Days since 1970-01-01. */
export type Day = number;

export interface Span {
  first: Day;
  last: Day;
}

export type Caveat = "older_users" | "stale";

/** What a chart needs of a figure. A pooled mean and a row of a query have as much. */
export interface Value {
  users: number;
  base: number | null;
  rate: number | null;
  status: "open" | "provisional" | "final";
  partial: boolean;
  caveat?: Caveat | null;
  low?: number | null;
  high?: number | null;
}

/** Why there is no figure: a day has no data, it would read days before the first, or it was never computed. */
export type Absence = "gap" | "early" | "uncomputed";

/** What stands at one place of a chart. */
export type Point = Value | Absence;

export interface Label {
  metric: string;
  period: string;
  cohort: string | null;
  n: number | null;
  through: number | null;
}

/** One row of the figures route. */
export interface Figure extends Label, Value {
  date: string;
  segment: string | null;
}

export interface Job {
  name: string;
  since: string;
  segments: string[];
  /** A report of one segment has no figures for all users. */
  segmentsOnly?: boolean;
  /** A report file has neither of these. */
  last_closed_day?: string;
  presence?: boolean;
}

/** What the page reads of the status route. */
export interface Status {
  last_run: { exit_code: number; error: string | null } | null;
  last_success: string | null;
  newest_day: string | null;
  gaps: string[];
  shrunk: string[];
  lease: object | null;
}

/** What a set can name. */
export interface Names {
  events: string[];
  segments: string[];
  dimensions: { name: string; values: string[] }[];
}

/** What a job has published, and how its runs went. */
export interface Health {
  /** Differs whenever the figures may. */
  edition: string;
  /** The dates that can be picked. */
  dates: Span;
  /** The newest day with data. It is past `dates` in a report that ends early. */
  newest: Day | null;
  /** The closed days after `newest` that no run has processed. */
  overdue: Span | null;
  lastSuccess: string | null;
  failure: string | null;
  running: boolean;
  gaps: Span[];
}

/** The parameters of the figures route. */
export interface Selection {
  from: Day;
  to: Day;
  /** Empty for the whole job. */
  segment?: string;
  where?: string;
  by?: string;
  metric?: string[];
  period?: string;
  cohort?: string;
}

/** Where figures come from: the feed, or the report file itself. */
export interface Source {
  live: boolean;
  jobs(): Promise<Job[]>;
  health(job: Job): Promise<Health>;
  /** Nothing where no question can be asked. */
  names(job: Job): Promise<Names | undefined>;
  figures(job: Job, selection: Selection, signal: AbortSignal): Promise<Figure[]>;
}

/** What a report file holds. A point is `[date, users, base, provisional, partial, caveat]`. */
export interface Report {
  job: Job;
  status: Status;
  to: Day | null;
  series: {
    label: Label & Pick<Figure, "segment">;
    points: [Day, number, number | null, 0 | 1, 0 | 1, (Caveat | null)?][];
  }[];
}

export type Tab = "overview" | "explore" | "funnel" | "compare";

/** The URL, read against what the job has. The controls and the figures are both drawn from it. */
export interface State {
  source: Source;
  job: Job;
  health: Health;
  names: Names | undefined;
  tab: Tab;
  segment: string;
  /** The filter, as a set. */
  filter: string;
  /** The dimension of the breakdown. */
  by: string;
  from: Day;
  to: Day;
  /** Empty for dates of the reader's own. */
  preset: string;
  /** Where the state is not quite what the URL asks for. */
  remarks: string[];
}

/** A question's state. */
export interface Asking extends State {
  names: Names;
  /** A funnel's step is met on a day of the user's own, not on a date of the range. */
  isStep?: boolean;
}

export interface View extends State {
  /** What the job has published from well before the range. It decides which views and options there are. */
  published: Figure[];
  /** The same under the filter and the breakdown. */
  history: Figure[];
  /** Those of `history` that are dated in the range. */
  figures: Figure[];
  /** The values of the breakdown, largest first. */
  groups: Group[];
  changes: Change[];
}

export interface Group {
  /** As its figures have it. */
  segment: string | null;
  name: string;
  colour: string;
}

/** One row of the changes route. */
export interface Change extends Omit<Label, "through"> {
  date: string;
  value: number;
  expected: number;
  low: number;
  high: number;
  causes: { set: string; value: number | null; expected: number | null; share: number }[];
  searched: "nothing" | "segments" | "everything";
}

/** One row of the query route. */
export interface Answer extends Value {
  date: string | null;
  value: string | null;
  difference?: number | null;
  difference_low?: number | null;
  difference_high?: number | null;
  p?: number | null;
  verdict?: "too_few" | "chance" | "chance_among_many" | "real" | null;
  shared_users?: number | null;
  uneven_split?: boolean | null;
}

/** One row of the funnel route. */
export interface Step extends Value {
  step: number;
  set: string;
  value: string | null;
}

/** Days from the row's date, or a date. */
export type Moment = number | string;

/** `to` is null for "on or after". */
export interface Days {
  from: Moment;
  to: Moment | null;
  atLeast: number;
}

/** A set as it is written. */
export type Tree =
  | { kind: "name"; name: string; values: string[] }
  | { kind: "days"; of: Tree; days: Days }
  | { kind: "or"; parts: Tree[] }
  | { kind: "and"; parts: { not: boolean; tree: Tree }[] };

/** One line of menus. */
export interface Condition {
  name: string;
  values: string[];
  days?: Days;
  /** Dimensions' values and segments that held on the same day. */
  having: Pick<Condition, "name" | "values">[];
}

/** A set that menus can show is all of some clauses. */
export interface Clause {
  not: boolean;
  any: Condition[];
}

export interface Tip {
  title: string;
  lines: { name: string; value: string; detail?: string; colour?: string }[];
  notes?: string[];
}

export interface Series {
  name: string;
  /** The name of a CSS variable, or `#rrggbb`. */
  colour: string;
  /** One for each position, up to the last whose figure is due. */
  points: Point[];
  /** Drawn under the axis. */
  below?: boolean;
}

export interface Axis {
  positions: number[];
  title(index: number): string;
  /** At most this many labels, by position. */
  ticks(most: number): Map<number, string>;
}

export interface Plot {
  id: string;
  name: string;
  kind: "line" | "bar";
  measure: "users" | "rate" | "ratio";
  axis: Axis;
  series: Series[];
  /** Buttons that stand over positions. */
  marks?: { index: number; id: string; button: Child }[];
}

/** Changes to the URL. An empty value goes back to the default. */
export type Choices = Record<string, string | string[]>;
