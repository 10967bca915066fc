// Each kind of chart, as a list of panels over one axis. The data is what the modules in charts/ give.

import { toTheMinute } from "./clock.js";
import { approached, isolated, median, Panel, rangeOf, titled } from "./panel.js";

const EDITS = { baseline: "baseline", maintenance: "maintenance", exclude: "excluded", correct: "corrected" };
const LABELLED_JUMPS = 12;
const DASHES = ["solid", "dash", "dot"];

export const CHARTS = { channel, inverse, overlay, against, profile, fit };

function channel(data, colour) {
  const { curves, unit } = data;
  const perDay = unit ? `${unit}/day` : "per day";
  const others = [
    ["displacement", titled("Displacement", unit)],
    ["effect", titled("Covariates' share", unit)],
    ["drift", titled("Drift, without that share", unit)],
    ["residual", titled("Residual from the frozen model", unit)],
    ["rate", titled(curves.drift ? "Rate, without short cycles and loads" : "Rate, without short cycles", perDay)],
    ["acceleration", titled("Acceleration", `${perDay}²`)],
  ];
  const present = others.filter(([name]) => curves[name]);
  return [readingsPanel(data, colour), ...present.map(([name, title]) => curvePanel(name, title, data, colour))];
}

const spanOf = ({ start, end }) => ({ start, end });
const valuesOf = (...curves) => curves.flatMap((curve) => curve?.y ?? []);

function readingsPanel(data, colour) {
  const { curves: { reading, blunder, estimate, estimate_low, estimate_high, lower, upper }, holes, excluded } = data;
  const limits = data.limits.filter(({ quantity }) => quantity === "value" || quantity === "estimate");
  const nearby = [...valuesOf(blunder, excluded), ...approached(limits, estimate?.y.at(-1))];
  const range = rangeOf(data.count ? valuesOf(reading, estimate) : valuesOf(excluded), nearby);
  const panel = new Panel(titled("Readings and estimate", data.unit), range, spanOf(data), colour);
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
  if (blunder) {
    panel.keys.push(["cross", "blunder"]);
    if (panel.outliers(blunder, "blunder", "x-thin", colour.warning)) panel.keys.push(["pinned", "blunder off the scale"]);
  }
  if (excluded) {
    panel.outliers(excluded, "excluded", "circle-open", colour.second);
    panel.keys.push(["ring", "excluded reading"]);
  }
  addJumps(panel, data);
  panel.limits(limits, estimate?.y.at(-1));
  addEdits(panel, data);
  if (!data.count && !excluded) panel.sayEmpty("No readings in this span");
  return panel;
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
    panel.note(t, label, panel.colour.ink, 1 - 0.09 * row);
  });
  if (data.jumps.length) panel.keys.push(["jump", "jump"]);
}

function addEdits(panel, data) {
  const { second } = panel.colour;
  for (const { kind, start, end } of data.edits) {
    const first = Math.max(start, data.start);
    if (end > start) panel.shade(first, Math.min(end, data.end), second, 0.15);
    panel.upright(first, { color: second, width: 1, dash: "dashdot" });
    panel.note(first, EDITS[kind], second, kind === "baseline" ? 0.1 : 0);
  }
}

function curvePanel(name, title, data, colour) {
  const { curves, holes } = data;
  const limits = data.limits.filter(({ quantity }) => quantity === name);
  const [low, high] = [curves[`${name}_low`], curves[`${name}_high`]];
  const { y } = curves[name];
  const telling = low && high ? [0, ...valuesOf(curves.clear_rate), y.at(-1), median(low.y), median(high.y)] : y;
  const panel = new Panel(title, rangeOf(telling, approached(limits, y.at(-1))), spanOf(data), colour);
  panel.band(low, high, holes);
  panel.line(curves[name], holes, name, { color: name === "effect" ? colour.second : colour.accent, width: 1.3 });
  panel.limits(limits, y.at(-1));
  if (name === "displacement") addEdits(panel, data);
  return panel;
}

/** One over the rate since the acceleration began, and the forecast if there is one yet. */
function inverse(data, colour) {
  const { t = [], y = [] } = data.curves.clear_rate ?? {};
  const sign = Math.sign(y.at(-1));
  const points = { t: t.filter((_, i) => sign * y[i] > 0), y: y.filter((v) => sign * v > 0).map((v) => sign / v) };
  const top = 1.15 * Math.min(Math.max(...points.y), 3 * median(points.y)) || 1;
  const title = titled("Inverse velocity", data.unit ? `days/${data.unit}` : "days per unit");
  const panel = new Panel(title, [0, top], spanOf(data), colour);
  panel.dots(points, "1/rate", { color: colour.accent, size: 4 });
  panel.keys.push(["point", "1 / rate, since the acceleration began"]);
  if (data.forecast) addForecast(panel, points, data.forecast);
  return [panel];
}

/** The interval's far end can be many times as distant as the likeliest time, so the axis may stop short of it. */
function addForecast(panel, points, forecast) {
  const { axis, colour: { critical } } = panel;
  const [failure, earliest] = [forecast.failure_time, forecast.earliest].map(Date.parse);
  const latest = Date.parse(forecast.latest) || Infinity;
  axis.end = Math.max(axis.end, Math.min(latest, 2 * failure - axis.end)) + (failure - axis.start) / 20;
  if (points.t.at(-1) < failure) {
    const ahead = { t: [points.t.at(-1), failure], y: [points.y.at(-1), 0] };
    panel.line(ahead, [], "most likely", { color: critical, width: 1.6, dash: "dash" });
  }
  panel.shade(earliest, Math.min(latest, 2 * axis.end - axis.start), critical, 0.15);
  panel.upright(earliest, { color: critical, width: 1.4 });
  panel.note(earliest, `failure possible from ${toTheMinute(earliest)}`, critical);
  panel.keys.push(["ahead", "to the most likely time"], ["window", "95% interval"]);
}

/** Colours repeat after six curves, and the dashes then tell them apart. */
function strokeOf(i, { series }) {
  return { color: series[i % series.length], dash: DASHES[Math.floor(i / series.length) % DASHES.length], width: 1.6 };
}

function addSeries(panel, curve, holes, name, i) {
  const stroke = strokeOf(i, panel.colour);
  panel.line(curve, holes, name, stroke);
  panel.keys.push([`stroke ${stroke.dash}-line`, name, stroke.color]);
  return stroke;
}

/** Several channels over time: one panel for each quantity and unit. */
function overlay(data, colour) {
  const numbered = data.series.map((series, i) => ({ ...series, i }));
  return [...Map.groupBy(numbered, ({ title }) => title)].map(([title, alike]) => {
    const panel = new Panel(title, rangeOf(valuesOf(...alike.map(({ curve }) => curve))), spanOf(data), colour);
    const drawn = alike.filter(({ curve }) => curve);
    for (const { curve, holes, channel, i } of drawn) {
      const { color } = addSeries(panel, curve, holes, channel, i);
      panel.dots(isolated(curve, holes), channel, { color, size: 4 });
    }
    if (!drawn.length) panel.sayEmpty("No readings in this span");
    return Object.assign(panel, { isMain: true });
  });
}

const axisOver = (title, values) => ({ title, start: rangeOf(values)[0], end: rangeOf(values)[1] });

/** Channels against another. Later points are darker, so a loop that fails to close can be seen. */
function against(data, colour) {
  const axis = axisOver(data.along, data.series.flatMap(({ curve }) => curve.t));
  return data.series.map(({ title, channel, curve, times }) => {
    const panel = new Panel(title, rangeOf(curve.y), axis, colour);
    const colorscale = [[0, colour.faint], [1, colour.accent]];
    panel.dots(curve, channel, { color: times, colorscale, size: 5 }, times.map(toTheMinute));
    if (!times.length) panel.sayEmpty("No readings at the same times in this span");
    else panel.dots({ t: curve.t.slice(-1), y: curve.y.slice(-1) }, "latest", { color: colour.warning, size: 9 });
    panel.keys.push(["point", "earlier", colour.faint], ["point", "later"], ["point", "the latest", colour.warning]);
    return Object.assign(panel, { isMain: true });
  });
}

/** Against chainage; or against depth, which runs down the page as the borehole does. */
function profile({ axis: along, title, curves, positions, limits }, colour) {
  const values = curves.flatMap(({ values }) => values.filter((value) => value !== null));
  const [largest = 0] = values.toSorted((a, b) => Math.abs(b) - Math.abs(a));
  const range = rangeOf([0, ...values], approached(limits, largest));
  const isDepth = along === "depth";
  const panel = isDepth
    ? new Panel("Depth (m)", rangeOf(positions).reverse(), { title, start: range[0], end: range[1] }, colour)
    : new Panel(title, range, axisOver("Chainage (m)", positions), colour);
  curves.forEach(({ time, values }, i) => {
    const curve = isDepth ? { t: values, y: positions } : { t: positions, y: values };
    const name = toTheMinute(time);
    const { color } = addSeries(panel, curve, [], name, curves.length - 1 - i);
    panel.dots(curve, name, { color, size: 5 });
  });
  if (isDepth) panel.uprightLimits(limits);
  else panel.limits(limits, largest);
  if (!values.length) panel.sayEmpty("No readings at these dates");
  return [Object.assign(panel, { isTall: isDepth })];
}

function fit(data, colour) {
  const axis = { ...spanOf(data), title: data.along };
  const hints = ({ lines }) => lines.map((line) => `line ${line}`);
  return data.panels.map(({ title, name = "fit", reading, suspect, fit: curve, low, high }) => {
    const panel = new Panel(title, rangeOf(valuesOf(reading, suspect, curve), valuesOf(low, high)), axis, colour);
    panel.band(low, high, []);
    if (reading) panel.dots(reading, "reading", { color: colour.reading, size: reading.t.length > 100 ? 4 : 7 }, hints(reading));
    panel.line(curve, [], name, { color: colour.accent, width: 1.3 });
    const cross = { symbol: "x-thin", size: 7, line: { color: colour.warning, width: 1.6 } };
    if (suspect) panel.dots(suspect, "suspect", cross, hints(suspect));
    const keys = [reading && ["dot", "reading"], curve && ["stroke", name], low && ["shade", "± 2 sigma"]];
    panel.keys.push(...keys.filter(Boolean), ...(suspect?.t.length ? [["cross", "suspect"]] : []));
    return panel;
  });
}
