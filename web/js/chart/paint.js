/** @import { ChartDataset, Plugin, ScriptableContext, ScriptableLineSegmentContext } from "chart.js" */
/** @import { Plot, Point, Series } from "../types.js" */
import { known, sizeOf } from "../format.js";

// How figures look on a canvas. Doubtful ones differ in shape, never in colour alone.

const PALETTE = ["--blue", "--orange", "--green", "--pink", "--sky", "--red", "--violet", "--olive"];
const GOLDEN_ANGLE = 137.508;
/** More intervals than these would hide each other. */
export const MOST_BANDS = 2;

/**
 * The colour of a chart's nth line. Past the palette, each hue is far from those just before it.
 * @param {number} index
 */
export function nthColour(index) {
  const channel = (/** @type {number} */ phase) => {
    const level = 130 + 75 * Math.cos(((index * GOLDEN_ANGLE + phase) * Math.PI) / 180);
    return Math.round(level).toString(16);
  };
  return PALETTE[index] ?? `#${[0, 120, 240].map(channel).join("")}`;
}

/**
 * @param {string} colour The name of a CSS variable, or what this gives.
 * @returns {string} As `#rrggbb`, so that two more digits give it an opacity.
 */
export const colourOf = (colour) =>
  colour.startsWith("#") ? colour : getComputedStyle(document.documentElement).getPropertyValue(colour);

/**
 * @param {Plot} plot
 * @param {Series} series
 * @param {"low" | "high"} [end] Of the interval.
 */
function coordinates({ axis, measure }, { points, below }, end) {
  return axis.positions.map((x, at) => {
    const value = known(points[at]);
    return { x, y: ((end ? value?.[end] : sizeOf(value, measure)) ?? Number.NaN) * (below ? -1 : 1) };
  });
}

/**
 * @param {Plot} plot
 * @param {Series} series
 * @returns {ChartDataset<"line">}
 */
export function line(plot, series) {
  const values = series.points.map(known);
  const [colour, surface] = [colourOf(series.colour), colourOf("--surface")];
  const data = coordinates(plot, series);
  const drawn = (/** @type {number} */ index) => Number.isFinite(data[index]?.y);
  const provisional = (/** @type {number} */ index) => values[index]?.status !== "final";
  /** @param {ScriptableLineSegmentContext} segment */
  const dashes = ({ p0DataIndex: start, p1DataIndex: end }) => {
    if (values[start]?.partial || values[end]?.partial) return [0.5, 4];
    return provisional(end) ? [4, 5] : undefined;
  };
  /** @param {ScriptableContext<"line">} point */
  const radius = ({ dataIndex: index }) => {
    if (values[index]?.caveat) return 3.5;
    const alone = !drawn(index - 1) && !drawn(index + 1);
    return alone || provisional(index) || (values.length <= 31 && !values[index]?.partial) ? 2.75 : 0;
  };
  const isFilled = series === plot.series[0] && plot.series.length === 1 && !hasIntervals(plot);
  return {
    type: "line",
    data,
    clip: ceiling(plot) ? 6 : false,
    borderColor: colour,
    borderWidth: values.length > 250 ? 1.25 : 2,
    borderCapStyle: "round",
    borderJoinStyle: "round",
    backgroundColor: `${colour}1a`,
    fill: isFilled && "origin",
    segment: { borderDash: dashes },
    pointStyle: ({ dataIndex: index }) => (values[index]?.caveat ? "crossRot" : "circle"),
    pointRadius: radius,
    pointHoverRadius: 4.5,
    pointBorderWidth: 1.5,
    pointBackgroundColor: ({ dataIndex: index }) => (provisional(index) || values[index]?.partial ? surface : colour),
  };
}

/**
 * The top of the scale, where a ratio over a few days' churn would flatten all the whole ones.
 * @param {Plot} plot
 */
export function ceiling({ measure, series }) {
  if (measure !== "ratio") return undefined;
  const values = series.flatMap(({ points }) => points.flatMap((point) => known(point) ?? []));
  const whole = values.filter(({ partial }) => !partial);
  const top = Math.ceil(1.5 * whole.reduce((most, { rate }) => Math.max(most, rate ?? 0), 0));
  return top > 0 && values.some(({ rate }) => Number(rate) > top) ? top : undefined;
}

/**
 * The highest end of the intervals that are drawn.
 * @param {Plot} plot
 */
export const highestEnd = (plot) =>
  hasIntervals(plot)
    ? Math.max(...plot.series.flatMap(({ points }) => points.map((point) => known(point)?.high ?? 0)))
    : undefined;

/** @param {Plot} plot */
const hasIntervals = ({ measure, series }) =>
  measure === "rate" &&
  series.length <= MOST_BANDS &&
  series.some(({ points }) => points.some((it) => known(it)?.high));

/**
 * @param {Plot} plot
 * @param {Series} series
 * @returns {ChartDataset<"bar">}
 */
export function bars(plot, series) {
  const colour = colourOf(series.colour);
  const shades = [colour, `${colour}90`].map((plain) => {
    return { plain, partial: pattern(plain, HATCHING), caveat: pattern(plain, DOTS) };
  });
  /** @param {ScriptableContext<"bar">} bar */
  const fill = ({ dataIndex }) => {
    const value = known(series.points[dataIndex]);
    return shades[value?.status === "final" ? 0 : 1]?.[value?.partial ? "partial" : value?.caveat ? "caveat" : "plain"];
  };
  return {
    type: "bar",
    data: /** @type {never[]} */ (coordinates(plot, series)),
    backgroundColor: fill,
    hoverBackgroundColor: fill,
    categoryPercentage: 1,
    barPercentage: series.points.length > 120 ? 1 : 0.76,
    maxBarThickness: 56,
    borderRadius: 2,
  };
}

/** @param {Point | undefined} point */
const isGap = (point) => !!point && "key" in point && point.key === "gap";

const HATCHING = "M-1 7L7-1M-1 1L1-1M5 7L7 5";
const DOTS = "M2 3H4";

/**
 * @param {string} colour
 * @param {string} strokes
 */
function pattern(colour, strokes) {
  const tile = new OffscreenCanvas(6, 6);
  const pen = tile.getContext("2d");
  if (!pen) return colour;
  pen.fillStyle = colour;
  pen.fillRect(0, 0, 6, 6);
  pen.strokeStyle = colourOf("--surface");
  pen.lineWidth = 1.5;
  pen.stroke(new Path2D(strokes));
  return pen.createPattern(tile, "repeat") ?? colour;
}

/**
 * What lies under the figures: a shade wherever a series lacks one for want of data, so that half a
 * stack is not taken for a drop; the rates' intervals; and a rule at each mark and at the position being read.
 * @param {Plot} plot
 * @returns {Plugin}
 */
export function backdrop(plot) {
  const { axis, series, marks = [] } = plot;
  const gaps = axis.positions.filter((_, index) => series.some(({ points }) => isGap(points[index])));
  const [shade, rule, alarm] = [colourOf("--gap"), colourOf("--muted"), colourOf("--bad")];
  const bands = (hasIntervals(plot) ? series : []).map((each) => {
    return {
      colour: colourOf(each.colour),
      low: coordinates(plot, each, "low"),
      high: coordinates(plot, each, "high"),
    };
  });
  return {
    id: "backdrop",
    beforeDatasetsDraw(chart) {
      const { ctx, chartArea: area, scales } = chart;
      const across = (/** @type {number} */ position) =>
        Math.min(area.right, Math.max(area.left, scales.x?.getPixelForValue(position) ?? 0));
      const up = (/** @type {number} */ value) => Math.max(area.top, scales.y?.getPixelForValue(value) ?? 0);
      ctx.save();
      ctx.fillStyle = shade;
      for (const gap of gaps) {
        const left = Math.floor(across(gap - 0.5));
        ctx.fillRect(left, area.top, Math.ceil(across(gap + 0.5)) - left, area.height);
      }
      for (const { colour, low, high } of bands.filter((_, at) => chart.isDatasetVisible(at))) {
        ctx.beginPath();
        for (const at of low.keys()) {
          const corners = [low[at], high[at], high[at + 1], low[at + 1]].flatMap((corner) => corner ?? []);
          if (corners.length < 4 || corners.some(({ y }) => Number.isNaN(y))) continue;
          for (const [nth, { x, y }] of corners.entries()) ctx[nth ? "lineTo" : "moveTo"](across(x), up(y));
        }
        ctx.fillStyle = `${colour}30`;
        ctx.fill();
      }
      ctx.fillStyle = `${alarm}70`;
      for (const { index, id } of marks) {
        const x = across(axis.positions[index] ?? 0);
        ctx.fillRect(x - 0.5, area.top, 1, area.height);
        document.getElementById(id)?.style.setProperty("left", `${x}px`);
      }
      ctx.fillStyle = rule;
      for (const { element } of chart.getActiveElements()) ctx.fillRect(element.x - 0.5, area.top, 1, area.height);
      ctx.restore();
    },
  };
}
