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
  /** These come with an amount. */
  sum?: number | null;
  mean?: number | null;
  mean_low?: number | null;
  mean_high?: number | null;
  lifetime_value?: number | null;
}

/** Which of a value's numbers is shown. A ratio is a rate that is no percentage. */
export type Measure = "users" | "rate" | "ratio" | "sum" | "mean" | "lifetime_value";

/** What sets a point apart from a plain final figure. `key` is also its CSS class. */
export interface Look {
  key: string;
  name: string;
  meaning: string;
}

/** Why there is no figure, in the server's words. */
export type Absence = Look;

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
  /** What a report counted, if its figures were worked out on request. */
  sentence?: string | null;
  presence?: boolean;
}

/** The health route's reply. A report file has no `revision`. */
export interface Checkup {
  well: boolean;
  newest_day: string | null;
  days_behind: number;
  last_success: string | null;
  failed: boolean;
  running: boolean;
  gaps: { first: string; last: string }[];
  warnings: { text: string; detail: string | null }[];
  revision?: string;
}

/** One of the job's series of figures, as the series route describes it. */
export interface Track extends Label {
  periods_ahead: number;
  newest: string;
  retired: boolean;
  if_absent: { until: string; reason: string }[];
}

/** The series route's reply. */
export interface Outline {
  series: Track[];
  reasons: Record<string, Omit<Look, "key">>;
}

export type Command = "query" | "funnel" | "report" | "drivers";

/** The about route's reply. */
export interface About {
  answers_questions: boolean;
  lists_ids: boolean;
  commands: Partial<Record<Command, string>>;
}

/** What a set can name. */
export interface Names {
  events: string[];
  amounts: string[];
  /** Whether `count(event)` is known. */
  has_counts?: boolean;
  segments: string[];
  dimensions: { name: string; values: string[] }[];
}

/** A checkup with its dates as days. */
export interface Health extends Omit<Checkup, "gaps"> {
  /** The dates that can be picked. */
  dates: Span;
  /** The newest day with data. It is past `dates` in a report that ends early. */
  newest: Day | null;
  gaps: Span[];
}

/** What the server last said of a job. A report file has neither names nor an `about`. */
export interface Standing {
  health: Health;
  names: Names | undefined;
  about: About | undefined;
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
  n?: string;
  return?: string;
  sum?: string;
}

/** Where figures come from: the feed, or the report file itself. */
export interface Source {
  live: boolean;
  jobs(): Promise<Job[]>;
  health(job: Job): Promise<Health>;
  /** Nothing where no question can be asked. */
  names(job: Job): Promise<Names | undefined>;
  about(job: Job): Promise<About | undefined>;
  /** Figures that are counted on request are absent for other reasons than published ones. */
  outline(job: Job, scope: { from: Day; isOnRequest: boolean }, signal: AbortSignal): Promise<Outline>;
  figures(job: Job, selection: Selection, signal: AbortSignal): Promise<Figure[]>;
}

/** What a report file holds. */
export interface Report {
  job: Job;
  health: Checkup;
  outline: Outline;
  to: Day | null;
  series: {
    label: Label & Pick<Figure, "segment">;
    /** `days` count from the point before, or for the first from 1970. */
    points: [
      days: number,
      users: number,
      base: number | null,
      marks?: [provisional: 0 | 1, partial: 0 | 1, caveat?: Caveat],
    ][];
    /** For each point of a series with an amount: its sum, and its mean or lifetime value. */
    sums?: [number, number | null][];
  }[];
}

export type Tab = "overview" | "explore" | "funnel" | "retention" | "revenue" | "compare" | "drivers";

/** The URL, read against what the job has. The controls and the figures are both drawn from it. */
export interface State extends Standing {
  source: Source;
  job: Job;
  tab: Tab;
  /** The last day that is read. A question keeps it in the URL, so that its answer does not move with the next run. */
  asOf: Day;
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
  about: About;
}

export interface View extends State {
  /** It decides which tiles, cards and options there are. */
  outline: Outline;
  /** Those that are dated in the range. */
  figures: Figure[];
  /** The same, and the earlier ones that tiles show. */
  history: Figure[];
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
  /** The last day that the figure reads, which for retention is later than its cohort's `date`. */
  day: string;
  /** It has one if the figure is a rate. */
  base: number | null;
  /** It has one if the figure is an amount. */
  sum?: number;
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
  mean_difference?: number | null;
  mean_difference_low?: number | null;
  mean_difference_high?: number | null;
  mean_p?: number | null;
  mean_verdict?: Answer["verdict"];
}

/** An answer with `describe=true`. */
export interface Described<Row> {
  sentence: string;
  warnings: string[];
  rows: Row[];
}

/** One row of the drivers route. */
export interface Driver {
  name: string;
  at_least: number;
  set: string;
  users: number;
  base: number;
  rate_with: number | null;
  rate_without: number | null;
  adjusted: number | null;
  adjusted_low: number | null;
  adjusted_high: number | null;
  verdict: "real" | "chance" | "too_few";
  action: string;
  conclusion: string;
  status: Value["status"];
  partial: boolean;
  caveat?: Caveat | null;
}

/** One row of the funnel route. */
export interface Step extends Value {
  step: number;
  set: string;
  value: string | null;
  assumed: number;
}

/** Days from the row's date, or a date. */
export type Moment = number | string;

/** `to` is null for "on or after". */
export interface Days {
  from: Moment;
  to: Moment | null;
  /** A number of days, or for an amount or a count, a sum. */
  atLeast?: number;
}

/** A name, a dimension with its values, or `first(name)` or `count(name)`. */
export interface Term {
  name: string;
  values: string[];
  call?: "first" | "count";
}

/** A set as it is written. */
export type Tree =
  | ({ kind: "name" } & Term)
  | { kind: "days"; of: Tree; days: Days }
  | { kind: "or"; parts: Tree[] }
  | { kind: "and"; parts: { not: boolean; tree: Tree }[] };

/** One line of menus. */
export interface Condition extends Term {
  days?: Days;
  /** Dimensions' values and segments that held on the same day. */
  having: Term[];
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
  measure: Measure;
  axis: Axis;
  series: Series[];
  /** Buttons that stand over positions. */
  marks?: { index: number; id: string; button: Child }[];
}

/** Changes to the URL. An empty value goes back to the default. */
export type Choices = Record<string, string | string[]>;
