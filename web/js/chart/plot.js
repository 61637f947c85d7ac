/** @import { Chart as Drawing, ChartDataset, ChartOptions } from "chart.js" */
/** @import { Plot, Point, Tip } from "../types.js" */
import "../../vendor/chart.umd.min.js";
import { allChosen, note } from "../choices.js";
import { createRef, freshKey, h, swatch } from "../dom.js";
import { compact, distinctLooks, explanation, reasons, spelled, workings } from "../format.js";
import { hideTip, showTip } from "../tooltip.js";
import { backdrop, bars, ceiling, colourOf, highestEnd, line } from "./paint.js";

const LABEL_PIXELS = 84;
const MARK_PIXELS = 24;
const axisPercent = new Intl.NumberFormat("en-US", { style: "percent", maximumFractionDigits: 2 }).format;

/**
 * A chart with its legend. It is drawn once the caller has put it in the page.
 * @param {Plot} plot
 */
export function figureOf(plot) {
  const { id, series, marks = [] } = plot;
  const label = `${plot.name}. The left and right arrow keys read its values.`;
  /** @type {{ current: HTMLCanvasElement | null }} */
  const drawn = createRef();
  const picture = h("canvas", {
    id: `${id}-chart`,
    ref: drawn,
    tabindex: "0",
    role: "application",
    "aria-label": label,
  });
  const key = (/** @type {string} */ name) => `${id}:${name}`;
  const isShown = (/** @type {string} */ name) => series.length < 2 || !allChosen("hide").includes(key(name));
  const toggles = series.map(({ name, colour }, index) => {
    const click = (/** @type {Event} */ { currentTarget: toggle }) => {
      const others = allChosen("hide").filter((hidden) => hidden !== key(name));
      note({ hide: isShown(name) ? [...others, key(name)] : others });
      if (toggle instanceof Element) toggle.ariaPressed = String(isShown(name));
      if (drawn.current) Chart.getChart(drawn.current)?.[isShown(name) ? "show" : "hide"](index);
    };
    const attributes = { id: `${id}-legend-${index}`, "aria-pressed": String(isShown(name)), onClick: click };
    return h("button", attributes, swatch(colour), name);
  });
  waitingToBeDrawn.push(() => {
    const canvas = drawn.current;
    if (!canvas) return;
    const datasets = series.map((each) => {
      return { ...(plot.kind === "line" ? line(plot, each) : bars(plot, each)), hidden: !isShown(each.name) };
    });
    const data = { datasets: /** @type {ChartDataset[]} */ (datasets) };
    follow(new Chart(canvas, { type: plot.kind, data, options: options(plot), plugins: [backdrop(plot)] }), plot);
  });
  const names = series.length > 1 ? toggles : series.map(({ name, colour }) => h("span", {}, swatch(colour), name));
  const points = series.flatMap(({ points }) => points);
  const legend = h("figcaption", {}, ...names, keys(plot.kind, points));
  // Chart.js takes the canvas over, so each drawing needs a new one.
  return h(
    "figure",
    { key: freshKey() },
    h("div", { class: "canvas" }, picture, ...marks.map(({ button }) => button)),
    legend,
  );
}

/** @type {(() => void)[]} */
const waitingToBeDrawn = [];

/** A chart takes its size from the page, so it is drawn only once it is there. */
export function drawCharts() {
  for (const old of Object.values(Chart.instances)) if (!old.canvas.isConnected) old.destroy();
  for (const draw of waitingToBeDrawn.splice(0)) draw();
}

/**
 * A legend entry for each unusual look that the points have.
 * @param {Plot["kind"] | "cell"} kind
 * @param {Point[]} points
 */
export function keys(kind, points) {
  const drawn = distinctLooks(points).filter(({ key }) => key !== "early");
  const entries = drawn
    .sort((a, b) => a.key.localeCompare(b.key))
    .map((look) => {
      const sample = h("i", { class: `${kind} ${look.key}` });
      return h("span", { class: "key", title: explanation(look) }, sample, look.name);
    });
  return h("span", { class: "keys" }, ...entries);
}

/**
 * @param {Plot} plot
 * @returns {ChartOptions}
 */
function options(plot) {
  const { kind, measure, axis, marks } = plot;
  const stacked = kind === "bar";
  const text = { color: colourOf("--muted"), font: { family: getComputedStyle(document.body).fontFamily, size: 11 } };
  const [first = 0, last = 0] = [axis.positions[0], axis.positions.at(-1)];
  const margin = stacked || first === last ? 0.5 : 0;
  let labels = new Map();
  return {
    animation: false,
    maintainAspectRatio: false,
    events: [],
    layout: { padding: { right: 6, top: marks?.length ? MARK_PIXELS : 0 } },
    plugins: { legend: { display: false }, tooltip: { enabled: false } },
    scales: {
      x: {
        type: "linear",
        stacked,
        offset: false,
        min: first - margin,
        max: last + margin,
        grid: { display: false },
        border: { display: false },
        afterBuildTicks(scale) {
          labels = axis.ticks(Math.max(2, Math.floor(scale.chart.width / LABEL_PIXELS)));
          scale.ticks = [...labels.keys()].map((value) => ({ value }));
        },
        ticks: { ...text, maxRotation: 0, autoSkip: false, callback: (position) => labels.get(position) },
      },
      y: {
        stacked,
        beginAtZero: true,
        max: ceiling(plot),
        suggestedMax: highestEnd(plot),
        border: { display: false },
        grid: { drawTicks: false, color: ({ tick }) => colourOf(tick?.value === 0 ? "--edge" : "--rule") },
        ticks: {
          ...text,
          padding: 8,
          maxTicksLimit: 7,
          precision: measure === "users" ? 0 : undefined,
          callback: (value) =>
            (measure === "rate" ? axisPercent : compact)(measure === "users" ? Math.abs(Number(value)) : Number(value)),
        },
      },
    },
  };
}

/**
 * @param {Plot} plot
 * @param {number} index
 * @returns {Tip}
 */
function tipAt({ axis, series, measure }, index) {
  const points = series.flatMap(({ points }) => points[index] ?? []);
  const lines = series.flatMap(({ name, colour, points }) => {
    const point = points[index];
    if (!point) return [];
    if (!("users" in point)) return { name, colour, value: point.name.toLowerCase() };
    return { name, colour, value: spelled(point, measure), detail: workings(point, measure) };
  });
  return { title: axis.title(index), lines, notes: reasons(points) };
}

/**
 * Lets the pointer, a finger and the arrow keys read the chart, gaps included.
 * @param {Drawing} chart
 * @param {Plot} plot
 */
function follow(chart, plot) {
  const { canvas } = chart;
  const { positions } = plot.axis;
  const pixel = (/** @type {number} */ index) => chart.scales.x?.getPixelForValue(positions[index] ?? 0) ?? 0;
  let current = positions.length - 1;
  const read = (/** @type {number} */ index) => {
    current = Math.max(0, Math.min(positions.length - 1, index));
    const shown = [...chart.data.datasets.keys()].filter((at) => chart.isDatasetVisible(at));
    chart.setActiveElements(shown.map((datasetIndex) => ({ datasetIndex, index: current })));
    chart.draw();
    const { left, top } = canvas.getBoundingClientRect();
    showTip(canvas, tipAt(plot, current), left + pixel(current), top);
  };
  const point = (/** @type {PointerEvent} */ { offsetX }) => {
    const distances = positions.map((_, index) => Math.abs(pixel(index) - offsetX));
    read(distances.indexOf(Math.min(...distances)));
  };
  const leave = () => {
    hideTip(canvas);
    chart.setActiveElements([]);
    chart.draw();
  };
  canvas.addEventListener("pointermove", point);
  canvas.addEventListener("pointerdown", point);
  canvas.addEventListener("focus", () => read(current));
  canvas.addEventListener("mouseleave", leave);
  canvas.addEventListener("blur", leave);
  canvas.addEventListener("keydown", (event) => {
    /** @type {Record<string, number>} */
    const targets = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: Infinity };
    const target = targets[event.key];
    if (target === undefined) return;
    event.preventDefault();
    read(target);
  });
}
