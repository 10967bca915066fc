// One panel of a chart, in Plotly's terms: its traces, its range, its marks and its entries in the key.
// A curve is {t, y}. Its t are times, or plain numbers where the chart's axis has a title.

import { wallTime } from "./clock.js";

const DASHES = { watch: "dot", warning: "dash", critical: "solid" };

/** How many it takes to show so many digits of an axis's length. Figures come from the daemon with their digits. */
export const decimalPlaces = (size, digits) => Math.min(Math.max(digits - 1 - Math.floor(Math.log10(Math.abs(size))), 0), 15);

/** Plotly reads tags in any text that it is given, and templates in what it shows under the pointer. */
export const escaped = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
export const titled = (title, unit) => (unit ? `${title} (${unit})` : title);
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Plotly would show a number of milliseconds in the browser's zone. */
export const position = (axis, t) => (axis.title ? t : wallTime(t));

export class Panel {
  traces = [];
  shapes = [];
  labels = [];
  /** Each is a look from base.css, its meaning, and perhaps a colour. */
  keys = [];

  /** `axis` is the chart's {start, end}, with a title unless it is time. */
  constructor(title, range, axis, colour) {
    Object.assign(this, { title, range, axis, colour });
  }

  line(curve, holes, name, line) {
    if (!curve) return;
    const points = stretches(curve, holes).flatMap((stretch) => [...stretch, null]);
    this.traces.push({ ...this.#xy(points), mode: "lines", line, hovertemplate: this.#hover(name) });
  }

  /** `hints` are shown under the pointer, one for each point. */
  dots({ t, y }, name, marker, hints) {
    const hovertemplate = this.#hover(name) + (hints ? "<br>%{text}" : "");
    this.traces.push({ x: t.map((at) => this.#x(at)), y, mode: "markers", marker, text: hints, hovertemplate });
  }

  /** One wild reading must not flatten the rest, so those off the scale are pinned to its edge. True if any is. */
  outliers({ t, y }, name, symbol, color) {
    const [low, high] = this.range;
    const inset = (high - low) / 50;
    const symbols = y.map((value) => (value > high ? "triangle-up" : value < low ? "triangle-down" : symbol));
    const pinned = y.map((value) => (value > high ? high - inset : value < low ? low + inset : value));
    this.dots({ t, y: pinned }, name, { symbol: symbols, color, size: 6, line: { color, width: 1.4 } });
    Object.assign(this.traces.at(-1), { customdata: y, hovertemplate: this.#hover(name, "customdata") });
    return symbols.some((shape) => shape !== symbol);
  }

  /** One closed shape for each stretch between holes. */
  band(low, high, holes) {
    if (!low || !high) return;
    const [bottom, top] = this.range;
    const near = ([t, y]) => [t, Math.min(Math.max(y, 2 * bottom - top), 2 * top - bottom)];
    const [lows, highs] = [stretches(low, holes), stretches(high, holes)];
    const outline = (stretch, i) => (stretch.length ? [...[...stretch, ...highs[i].reverse()].map(near), null] : []);
    const fill = { mode: "none", fill: "toself", fillcolor: this.colour.band, hoverinfo: "skip" };
    this.traces.push({ ...this.#xy(lows.flatMap(outline)), ...fill });
  }

  /** Of the limits that are being approached, the next beyond the range is named above the panel. */
  limits(limits, latest) {
    const [low, high] = this.range;
    const rising = limits.toSorted((a, b) => a.value - b.value);
    let [labelled, xshift] = [-Infinity, 4];
    for (const limit of rising.filter(({ value }) => low <= value && value <= high)) {
      const line = this.#stroke(limit);
      this.shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, y0: limit.value, y1: limit.value, line });
      const isCrowded = limit.value - labelled < (high - low) / 5;
      [labelled, xshift] = [limit.value, isCrowded && xshift < 200 ? xshift + 140 : 4];
      const place = { xref: "paper", x: 0, xanchor: "left", xshift, y: limit.value };
      this.labels.push({ ...place, ...this.#label(limit), bgcolor: this.colour.paper });
    }
    const ahead = rising.filter(({ value }) => approached(limits, latest).includes(value));
    const next = ahead.find(({ value }) => value > high) ?? ahead.findLast(({ value }) => value < low);
    if (next) this.aside = this.#label(next, next.value > high ? "↑ " : "↓ ");
  }

  /** Where the quantity runs along the axis. */
  uprightLimits(limits) {
    for (const limit of limits.filter(({ value }) => this.axis.start <= value && value <= this.axis.end)) {
      this.upright(limit.value, this.#stroke(limit));
      const place = { x: limit.value, y: 0, spanning: true, xanchor: "right", yanchor: "bottom", textangle: -90 };
      this.labels.push({ ...place, ...this.#label(limit) });
    }
  }

  upright(t, line) {
    this.shapes.push({ type: "line", x0: this.#x(t), x1: this.#x(t), y0: 0, y1: 1, spanning: true, line });
  }

  shade(start, end, fillcolor, opacity) {
    const place = { x0: this.#x(start), x1: this.#x(end), y0: 0, y1: 1, spanning: true };
    this.shapes.push({ type: "rect", ...place, fillcolor, opacity, line: { width: 0 }, layer: "below" });
  }

  /** The text stands beside `t`, on the side that has room. */
  note(t, text, color, y = 1) {
    const { start, end } = this.axis;
    const xanchor = t > start + 0.6 * (end - start) ? "right" : "left";
    const place = { x: this.#x(t), y, spanning: true, xanchor, yanchor: y > 0.5 ? "top" : "bottom" };
    this.labels.push({ ...place, xshift: xanchor === "left" ? 2 : -2, text: escaped(text), font: { color } });
  }

  sayEmpty(text) {
    this.traces.push({ x: [], y: [] });
    this.labels.push({ xref: "paper", x: 0.5, y: 0.5, spanning: true, text });
  }

  #stroke({ level }) {
    return { color: this.colour[level], width: 1.2, dash: DASHES[level] };
  }

  #label({ level, text }, arrow = "") {
    return { text: `${arrow}${level} ${escaped(text)}`, font: { color: this.colour[level] } };
  }

  #x(t) {
    return position(this.axis, t);
  }

  #xy(points) {
    return { x: points.map((point) => point && this.#x(point[0])), y: points.map((point) => point && point[1]) };
  }

  /** With about four digits of the panel's range. */
  #hover(name, field = "y") {
    const places = decimalPlaces(this.range[1] - this.range[0], 4);
    return `<extra></extra>%{x}<br>${escaped(name)} <b>%{${field}:.${places}f}</b>`;
  }
}

/** The limits on the side to which the latest value is nearer. */
export function approached(limits, latest) {
  const [nearest] = limits.toSorted((a, b) => Math.abs(a.value - latest) - Math.abs(b.value - latest));
  return limits.filter(({ high }) => high === nearest.high).map(({ value }) => value);
}

/** It holds all the values, and those of `nearby` that do not squeeze them into less than a third of it. */
export function rangeOf(values, nearby = []) {
  if (!values.length) return [0, 1];
  const bounds = (some) => [some.reduce((a, b) => Math.min(a, b)), some.reduce((a, b) => Math.max(a, b))];
  const [least, greatest] = bounds(values);
  const spread = greatest - least || Math.abs(greatest) / 1000 || 1;
  const near = nearby.filter((value) => least - spread <= value && value <= greatest + spread);
  const [low, high] = bounds([least, greatest, ...near]);
  const margin = Math.max(0.08 * (high - low) || spread, 1e-13 * Math.abs(high));
  return [low - margin, high + margin];
}

/** The points that a line would not show, having too few neighbours. */
export function isolated(curve, holes) {
  const points = stretches(curve, holes).filter((stretch) => stretch.length <= 4).flat();
  return { t: points.map(([time]) => time), y: points.map(([, value]) => value) };
}

/** The curve's points as [t, y], in one list for each stretch between holes. */
function stretches({ t, y }, holes) {
  const found = Array.from({ length: holes.length + 1 }, () => []);
  let passed = 0;
  t.forEach((time, i) => {
    while (passed < holes.length && time >= holes[passed][1]) passed += 1;
    found[passed].push([time, y[i]]);
  });
  return found;
}
