// What each panel of a chart holds: its traces, its range, its marks and its entries in the key.

const DASHES = { watch: "dot", warning: "dash", critical: "solid" };
const EDITS = { baseline: "baseline", maintenance: "maintenance", exclude: "excluded" };
const LABELLED_JUMPS = 12;

/** Plotly would show a number of milliseconds in the browser's zone. */
export const plotTime = (time) => new Date(time).toISOString().slice(0, -1);

/** Plotly reads tags in any text that it is given. */
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const titled = (title, unit) => (unit ? `${title} (${escaped(unit)})` : title);

export function panelsOf(data, colour) {
  const { curves, unit } = data;
  const perDay = unit ? `${unit}/day` : "per day";
  const others = [
    ["displacement", titled("Displacement", unit)],
    ["effect", titled("Covariates' share", unit)],
    ["drift", titled("Drift, without that share", unit)],
    ["residual", titled("Residual from the frozen model", unit)],
    ["rate", titled(curves.drift ? "Rate of the drift" : "Rate", perDay)],
    ["acceleration", titled("Acceleration", `${perDay}²`)],
  ];
  const present = others.filter(([name]) => curves[name]);
  return [mainPanel(data, colour), ...present.map(([name, title]) => curvePanel(name, title, data, colour))];
}

class Panel {
  traces = [];
  shapes = [];
  labels = [];
  keys = [];

  constructor(title, range, colour) {
    Object.assign(this, { title, range, colour });
  }

  line(curve, holes, name, line) {
    if (curve) this.traces.push({ ...broken(curve, holes), mode: "lines", line, hovertemplate: hover(name, this.range) });
  }

  dots({ t, y }, name, marker) {
    this.traces.push({ x: t.map(plotTime), y, mode: "markers", marker, hovertemplate: hover(name, this.range) });
  }

  /** One closed shape for each stretch between holes. */
  band(low, high, holes) {
    if (!low || !high) return;
    const [bottom, top] = this.range;
    const near = (y) => Math.min(Math.max(y, 2 * bottom - top), 2 * top - bottom);
    const [lows, highs] = [stretches(low, holes), stretches(high, holes)];
    const points = lows.flatMap((stretch, i) => (stretch.length ? [...stretch, ...highs[i].reverse(), null] : []));
    this.traces.push({
      x: points.map((point) => point && plotTime(point[0])),
      y: points.map((point) => point && near(point[1])),
      mode: "none", fill: "toself", fillcolor: this.colour.band, hoverinfo: "skip",
    });
  }

  /** Of the limits that are being approached, the next beyond the range is named at its edge. */
  limits(limits, latest) {
    const [low, high] = this.range;
    const place = { xref: "paper", x: 0, xanchor: "left", xshift: 4 };
    const text = (limit) => `${limit.level} ${escaped(limit.text)}`;
    const font = (limit) => ({ color: this.colour[limit.level] });
    const rising = limits.toSorted((a, b) => a.value - b.value);
    let labelled = -Infinity;
    for (const limit of rising.filter(({ value }) => low <= value && value <= high)) {
      const line = { color: this.colour[limit.level], width: 1.2, dash: DASHES[limit.level] };
      this.shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, y0: limit.value, y1: limit.value, line });
      const crowded = limit.value - labelled < (high - low) / 7;
      place.xshift = crowded && place.xshift < 200 ? place.xshift + 140 : 4;
      labelled = limit.value;
      this.labels.push({ ...place, y: limit.value, text: text(limit), font: font(limit), bgcolor: this.colour.paper });
    }
    const ahead = rising.filter(({ value }) => approached(limits, latest).includes(value));
    const next = ahead.find(({ value }) => value > high) ?? ahead.findLast(({ value }) => value < low);
    if (next) {
      const edge = next.value > high ? { y: 1, yanchor: "top" } : { y: 0, yanchor: "bottom" };
      const arrow = next.value > high ? "↑" : "↓";
      this.labels.push({ ...place, ...edge, xshift: 4, spanning: true, text: `${arrow} ${text(next)}`, font: font(next) });
    }
  }

  upright(time, line) {
    this.shapes.push({ type: "line", x0: plotTime(time), x1: plotTime(time), y0: 0, y1: 1, spanning: true, line });
  }

  shade(start, end, fillcolor, opacity) {
    const [x0, x1] = [plotTime(start), plotTime(end)];
    this.shapes.push({ type: "rect", x0, x1, y0: 0, y1: 1, spanning: true, fillcolor, opacity, line: { width: 0 }, layer: "below" });
  }

  /** The text stands beside the time, on the side that has room. */
  note(time, text, color, { start, end }, y = 1) {
    const xanchor = time > start + 0.8 * (end - start) ? "right" : "left";
    const place = { x: plotTime(time), y, spanning: true, xanchor, yanchor: y > 0.5 ? "top" : "bottom" };
    this.labels.push({ ...place, xshift: xanchor === "left" ? 2 : -2, text, font: { color } });
  }

  edits(data) {
    const { second } = this.colour;
    for (const { kind, start, end } of data.edits) {
      const first = Math.max(start, data.start);
      if (end > start) this.shade(first, Math.min(end, data.end), second, 0.15);
      this.upright(first, { color: second, width: 1, dash: "dashdot" });
      this.note(first, EDITS[kind], second, data, kind === "baseline" ? 0.1 : 0);
    }
  }
}

function mainPanel(data, colour) {
  const { curves: { reading, blunder, estimate, estimate_low, estimate_high, lower, upper }, holes } = data;
  const limits = data.limits.filter(({ quantity }) => quantity === "value" || quantity === "estimate");
  const sound = [...(reading?.y ?? []), ...(estimate?.y ?? [])];
  const range = rangeOf(sound, [...(blunder?.y ?? []), ...approached(limits, estimate?.y.at(-1))]);
  const panel = new Panel(titled("Readings and estimate", data.unit), range, colour);
  panel.band(estimate_low, estimate_high, holes);
  if (reading && data.thinned) {
    panel.line(reading, holes, "reading", { color: colour.reading, width: 1 });
    panel.dots(isolated(reading, holes), "reading", { color: colour.reading, size: 4 });
  } else if (reading) {
    panel.dots(reading, "reading", { color: colour.reading, size: data.count > 300 ? 3 : 5 });
  }
  for (const bound of [lower, upper]) panel.line(bound, holes, "bound", { color: colour.second, width: 1, dash: "dot" });
  panel.line(estimate, holes, "estimate", { color: colour.accent, width: 1.6 });
  panel.keys.push([data.thinned ? "envelope" : "dot", "readings"], ["stroke", "estimate"], ["shade", "± 2 sigma"]);
  if (lower) panel.keys.push(["bound", "guaranteed interval"]);
  if (blunder) addBlunders(panel, blunder);
  addJumps(panel, data);
  panel.limits(limits, estimate?.y.at(-1));
  panel.edits(data);
  if (!data.count) {
    panel.traces.push({ x: [], y: [] });
    panel.labels.push({ xref: "paper", x: 0.5, y: 0.5, spanning: true, text: "No readings in this span" });
  }
  return panel;
}

/** One wild reading must not flatten the rest, so those off the scale are pinned to its edge. */
function addBlunders(panel, { t, y }) {
  const [low, high] = panel.range;
  const inset = (high - low) / 50;
  const symbol = y.map((value) => (value > high ? "triangle-up" : value < low ? "triangle-down" : "x-thin"));
  const color = panel.colour.warning;
  const pinned = y.map((value) => (value > high ? high - inset : value < low ? low + inset : value));
  panel.dots({ t, y: pinned }, "blunder", { symbol, color, size: 6, line: { color, width: 1.4 } });
  const trace = panel.traces.at(-1);
  Object.assign(trace, { customdata: y, hovertemplate: trace.hovertemplate.replace("%{y", "%{customdata") });
  panel.keys.push(["cross", "blunder"]);
  if (symbol.some((shape) => shape !== "x-thin")) panel.keys.push(["pinned", "blunder off the scale"]);
}

/** The jumps come largest first, so where labels would collide the larger jump keeps its own. */
function addJumps(panel, data) {
  const rows = [[], [], []];
  const room = (data.end - data.start) / 8;
  data.jumps.forEach(({ t, label }, rank) => {
    panel.upright(t, { color: panel.colour.ink, width: 1, dash: "3px,3px" });
    const row = rows.findIndex((taken) => taken.every((other) => Math.abs(other - t) > room));
    if (row < 0 || rank >= LABELLED_JUMPS) return;
    rows[row].push(t);
    panel.note(t, escaped(label), panel.colour.ink, data, 1 - 0.09 * row);
  });
  if (data.jumps.length) panel.keys.push(["jump", "jump"]);
}

function curvePanel(name, title, data, colour) {
  const { curves, holes } = data;
  const limits = data.limits.filter(({ quantity }) => quantity === name);
  const [low, high] = [curves[`${name}_low`], curves[`${name}_high`]];
  const { y } = curves[name];
  const telling = low && high ? [...(curves.clear_rate?.y ?? []), y.at(-1), median(low.y), median(high.y)] : y;
  const panel = new Panel(title, rangeOf(telling, approached(limits, y.at(-1))), colour);
  panel.band(low, high, holes);
  panel.line(curves[name], holes, name, { color: name === "effect" ? colour.second : colour.accent, width: 1.3 });
  panel.limits(limits, y.at(-1));
  if (name === "displacement") panel.edits(data);
  return panel;
}

/** `data` runs from the forecast's onset. */
export function inversePanel(data, forecast, colour) {
  const [failure, earliest] = [forecast.failure_time, forecast.earliest].map(Date.parse);
  const latest = Date.parse(forecast.latest) || Infinity;
  const { t = [], y = [] } = data.curves.clear_rate ?? {};
  const sign = Math.sign(y.at(-1));
  const inverse = { t: t.filter((_, i) => sign * y[i] > 0), y: y.filter((v) => sign * v > 0).map((v) => sign / v) };
  const top = 1.15 * Math.min(Math.max(...inverse.y), 3 * median(inverse.y)) || 1;
  const panel = new Panel(titled("Inverse velocity", data.unit ? `days/${data.unit}` : "days per unit"), [0, top], colour);
  panel.start = data.start;
  panel.end = Math.max(data.end, Math.min(latest, 2 * failure - data.start)) + (failure - data.start) / 20;
  panel.dots(inverse, "1/rate", { color: colour.accent, size: 4 });
  if (inverse.t.length && inverse.t.at(-1) < failure) {
    const ahead = { t: [inverse.t.at(-1), failure], y: [inverse.y.at(-1), 0] };
    panel.line(ahead, [], "forecast", { color: colour.critical, width: 1.6, dash: "dash" });
  }
  panel.shade(earliest, Math.min(latest, panel.end), colour.critical, 0.15);
  panel.upright(failure, { color: colour.critical, width: 1.2 });
  panel.note(failure, `failure about ${plotTime(failure).slice(0, 16).replace("T", " ")} UTC`, colour.critical, panel);
  panel.keys.push(["point", "1 / rate, since the acceleration began"], ["ahead", "forecast"], ["window", "earliest to latest"]);
  return panel;
}

/** The limits on the side to which the latest value is nearer. */
function approached(limits, latest) {
  const [nearest] = limits.toSorted((a, b) => Math.abs(a.value - latest) - Math.abs(b.value - latest));
  return limits.filter(({ high }) => high === nearest.high).map(({ value }) => value);
}

/** It holds all the values, and those of `nearby` that do not squeeze them into less than a third of it. */
function rangeOf(values, nearby) {
  if (!values.length) return [0, 1];
  let [low, high] = [Math.min(...values), Math.max(...values)];
  const spread = high - low || Math.abs(high) / 1000 || 1;
  const near = nearby.filter((value) => low - spread <= value && value <= high + spread);
  [low, high] = [Math.min(low, ...near), Math.max(high, ...near)];
  const margin = Math.max(0.08 * (high - low) || spread, 1e-13 * Math.abs(high));
  return [low - margin, high + margin];
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** With about four digits of the panel's range. */
function hover(name, [low, high]) {
  const places = Math.min(Math.max(3 - Math.floor(Math.log10(high - low)), 0), 15);
  return `%{x}<br>${name} <b>%{y:.${places}f}</b><extra></extra>`;
}

/** The curve's points as [time, value], in one list for each stretch between holes. */
function stretches({ t, y }, holes) {
  const found = Array.from({ length: holes.length + 1 }, () => []);
  let passed = 0;
  t.forEach((time, i) => {
    while (passed < holes.length && time >= holes[passed][1]) passed += 1;
    found[passed].push([time, y[i]]);
  });
  return found;
}

function broken(curve, holes) {
  const points = stretches(curve, holes).flatMap((stretch) => [...stretch, null]);
  return { x: points.map((point) => point && plotTime(point[0])), y: points.map((point) => point && point[1]) };
}

/** The points that a line would not show, having too few neighbours. */
function isolated(curve, holes) {
  const points = stretches(curve, holes).filter((stretch) => stretch.length <= 4).flat();
  return { t: points.map(([time]) => time), y: points.map(([, value]) => value) };
}
