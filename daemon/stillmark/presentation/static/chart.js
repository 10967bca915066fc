// Lays out every chart with axes: on the page, in the report and in the plot of a fit.

import { fromWallTime, zone } from "./clock.js";
import { h, show } from "./dom.js";
import { decimalPlaces, escaped, position } from "./panel.js";
import { CHARTS } from "./panels.js";

const COLOURS = "ink quiet rule paper veil accent faint band reading second watch warning critical".split(" ");
const TITLE = 26;
const AXIS = 48;
/** Of a main panel, and of each lesser one. */
const HEIGHTS = { paper: [150, 70], phone: [220, 100], screen: [290, 115] };

/**
 * `data.chart` names its kind. With `still`, it is for paper: it takes no input, and scales with its frame.
 * With `zooms`, a drag zooms in, and the frame gets a `zoom` event.
 */
export function drawChart(frame, data, { still = false, zooms = false } = {}) {
  const colour = coloursOf(frame);
  const panels = CHARTS[data.chart](data, colour);
  const [main, lesser] = HEIGHTS[still ? "paper" : frame.clientWidth < 600 ? "phone" : "screen"];
  panels.forEach((panel, i) => (panel.height = panel.isTall ? 1.7 * main : !i || panel.isMain ? main : lesser));

  const isNew = !frame.firstChild;
  if (isNew) frame.append(h("div"), h("p", { class: "key" }));
  const plot = frame.firstChild;
  const layout = layoutOf(panels, colour, frame.clientWidth);
  // On a touch screen a drag must scroll the page; the buttons zoom.
  layout.dragmode = zooms && !matchMedia("(pointer: coarse)").matches && "zoom";
  layout.xaxis.fixedrange = !zooms;
  const traces = panels.flatMap((panel, i) => panel.traces.map((trace) => ({ ...trace, yaxis: yAxis(i) })));
  Plotly.react(plot, traces, layout, { staticPlot: still, displayModeBar: false, doubleClick: false, showTips: false });
  const keys = new Map(panels.flatMap((panel) => panel.keys).map((key) => [key[1], key]));
  show(frame.lastChild, [...keys.values()].map(keyEntry));
  if (still) makeScalable(plot, layout);
  if (isNew) reportZooms(frame, plot);
}

export function erase(frame) {
  if (frame.firstChild) Plotly.purge(frame.firstChild);
  frame.replaceChildren();
}

function coloursOf(frame) {
  const style = getComputedStyle(frame);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const named = Object.fromEntries(COLOURS.map((name) => [name, colour(name)]));
  return { ...named, series: colour("series").split(" "), font: style.fontFamily };
}

const keyEntry = ([look, meaning, colour]) => h("span", { class: look, style: colour && `--accent: ${colour}` }, meaning);
const yAxis = (i) => (i ? `y${i + 1}` : "y");
const label = (text, place) => ({ text, xref: "paper", yref: "paper", showarrow: false, ...place });

function layoutOf(panels, colour, width) {
  const inner = panels.reduce((sum, panel) => sum + panel.height + TITLE, -TITLE);
  const grid = { gridcolor: colour.rule, zeroline: false, tickfont: { color: colour.quiet } };
  const [{ axis }] = panels;
  const below = { x: 1, y: 0, xanchor: "right", yanchor: "top", yshift: axis.title ? -22 : -32 };
  const layout = {
    width,
    height: inner + TITLE + AXIS,
    margin: { t: TITLE, b: AXIS, r: 8, l: Math.max(...panels.map(labelWidth)) },
    font: { family: colour.font, size: 11, color: colour.ink },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: colour.paper, bordercolor: colour.quiet, font: { color: colour.ink, size: 12 } },
    xaxis: {
      ...grid,
      ...xAxis(axis),
      anchor: yAxis(panels.length - 1),
      linecolor: colour.quiet,
      tickangle: 0,
      nticks: Math.max(5, Math.floor(width / 90)),
    },
    shapes: [],
    annotations: [label(axis.title ? `<b>${escaped(axis.title)}</b>` : zone, below)],
  };
  let top = 1;
  panels.forEach((panel, i) => {
    const domain = [Math.max(0, top - panel.height / inner), top];
    layout[yAxis(i).replace("y", "yaxis")] = { ...grid, ...numbers(panel.range), domain, fixedrange: true, anchor: "x" };
    const placed = (item) => ({ ...item, yref: yAxis(i) + (item.spanning ? " domain" : "") });
    const above = { y: top, yanchor: "bottom" };
    layout.shapes.push(...panel.shapes.map(placed));
    layout.annotations.push(
      label(`<b>${escaped(panel.title)}</b>`, { ...above, x: 0, xanchor: "left", font: { size: 12 } }),
      ...panel.labels.map((note) => placed({ showarrow: false, bgcolor: colour.veil, ...note })),
    );
    // A narrow chart has no room beside the title.
    const beside = { ...above, x: 1, xanchor: "right", yanchor: width < 600 ? "top" : "bottom", bgcolor: colour.veil };
    if (panel.aside) layout.annotations.push(label("", { ...beside, ...panel.aside }));
    top = domain[0] - TITLE / inner;
  });
  return layout;
}

function xAxis(axis) {
  const margin = (axis.end - axis.start) / 100 || (axis.title ? 1 : 60_000);
  const range = [position(axis, axis.start - margin), position(axis, axis.end + margin)];
  return axis.title ? numbers(range) : { type: "date", range, hoverformat: "%Y-%m-%d %H:%M:%S" };
}

function numbers(range) {
  const length = Math.abs(range[1] - range[0]);
  return { type: "linear", range, exponentformat: length > 1e-6 && length < 1e8 ? "none" : "e" };
}

/** Plotly can measure this itself, but draws everything twice to do so. */
function labelWidth({ range: [a, b] }) {
  const places = decimalPlaces(b - a, 2);
  const characters = Math.max(0, Math.log10(Math.max(Math.abs(a), Math.abs(b)))) + 2 + places + (places > 0);
  return Math.max(40, 8 + 7 * Math.min(characters, 16));
}

function makeScalable(plot, { width, height }) {
  for (const layer of plot.querySelectorAll(".main-svg")) layer.setAttribute("viewBox", `0 0 ${width} ${height}`);
  plot.style.aspectRatio = `${width} / ${height}`;
  plot.classList.add("scalable");
}

/** The event holds the span that was dragged over, or none after a double click. */
function reportZooms(frame, plot) {
  const report = (detail) => frame.dispatchEvent(new CustomEvent("zoom", { detail }));
  plot.on?.("plotly_doubleclick", () => report(null));
  plot.on?.("plotly_relayout", (change) => {
    const { type, range } = plot.layout.xaxis;
    const isZoom = Object.keys(change).some((key) => key.startsWith("xaxis.range"));
    if (isZoom) report(type === "date" ? range.map(fromWallTime) : range);
  });
}
