// The charts of the page and of the report. The data is what `charts/thinning.py` and `charts/marks.py` give.

import { h, show } from "./dom.js";
import { inversePanel, panelsOf, plotTime } from "./panels.js";

const COLOURS = "ink quiet rule paper veil accent band reading second watch warning critical".split(" ");
const TITLE = 26;
const AXIS = 44;

/** With `still`, the chart is for paper: it takes no input, and scales with its frame. */
export function drawChannel(frame, data, { still = false } = {}) {
  const colour = coloursOf(frame);
  const [main, ...others] = panelsOf(data, colour);
  const heights = still ? [170, 75] : frame.clientWidth < 600 ? [220, 100] : [290, 115];
  const panels = [{ ...main, height: heights[0] }, ...others.map((panel) => ({ ...panel, height: heights[1] }))];
  draw(frame, panels, data, colour, { still, zooms: !still });
}

export function drawInverseVelocity(frame, data, forecast, { still = false } = {}) {
  const colour = coloursOf(frame);
  const panel = inversePanel(data, forecast, colour);
  draw(frame, [{ ...panel, height: still ? 150 : 220 }], panel, colour, { still, zooms: false });
}

export function erase(frame) {
  if (frame.firstChild) Plotly.purge(frame.firstChild);
  frame.replaceChildren();
}

function coloursOf(frame) {
  const style = getComputedStyle(frame);
  const colours = COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]);
  return { ...Object.fromEntries(colours), font: style.fontFamily };
}

function draw(frame, panels, span, colour, { still, zooms }) {
  const isNew = !frame.firstChild;
  if (isNew) frame.append(h("div"), h("p", { class: "key" }));
  const plot = frame.firstChild;
  const layout = layoutOf(panels, span, colour, frame.clientWidth);
  // On a touch screen a drag must scroll the page; the buttons zoom.
  layout.dragmode = zooms && !matchMedia("(pointer: coarse)").matches && "zoom";
  layout.xaxis.fixedrange = !zooms;
  const traces = panels.flatMap((panel, i) => panel.traces.map((trace) => ({ ...trace, yaxis: axis(i) })));
  Plotly.react(plot, traces, layout, { staticPlot: still, displayModeBar: false, doubleClick: false, showTips: false });
  const keys = new Map(panels.flatMap((panel) => panel.keys));
  show(frame.lastChild, [...keys].map(([look, label]) => h("span", { class: look }, label)));
  if (still) makeScalable(plot, layout);
  if (isNew && zooms) reportZooms(frame, plot);
}

const axis = (i) => (i ? `y${i + 1}` : "y");

function layoutOf(panels, { start, end }, colour, width) {
  const inner = panels.reduce((sum, panel) => sum + panel.height + TITLE, -TITLE);
  const margin = (end - start) / 100 || 60_000;
  const grid = { gridcolor: colour.rule, zeroline: false, tickfont: { color: colour.quiet } };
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
      type: "date",
      range: [plotTime(start - margin), plotTime(end + margin)],
      anchor: axis(panels.length - 1),
      hoverformat: "%Y-%m-%d %H:%M:%S UTC",
      linecolor: colour.quiet,
      tickangle: 0,
      nticks: Math.max(5, Math.floor(width / 90)),
    },
    shapes: [],
    annotations: [label("UTC", { x: 0, y: 0, xanchor: "right", yanchor: "top", xshift: -6, yshift: -16 })],
  };
  let top = 1;
  panels.forEach((panel, i) => {
    const [low, high] = panel.range;
    const plainly = high - low > 1e-6 && high - low < 1e8;
    const domain = [Math.max(0, top - panel.height / inner), top];
    layout[axis(i).replace("y", "yaxis")] = {
      ...grid, domain, range: panel.range, fixedrange: true, exponentformat: plainly ? "none" : "e", anchor: "x",
    };
    const placed = (item) => ({ ...item, yref: axis(i) + (item.spanning ? " domain" : "") });
    layout.shapes.push(...panel.shapes.map(placed));
    layout.annotations.push(
      label(`<b>${panel.title}</b>`, { x: 0, y: top, xanchor: "left", yanchor: "bottom", font: { size: 12 } }),
      ...panel.labels.map((note) => placed({ showarrow: false, bgcolor: colour.veil, ...note })),
    );
    top = domain[0] - TITLE / inner;
  });
  return layout;
}

const label = (text, place) => ({ text, xref: "paper", yref: "paper", showarrow: false, ...place });

/** Plotly can measure this itself, but draws everything twice to do so. */
function labelWidth({ range: [low, high] }) {
  const places = Math.max(0, 1 - Math.floor(Math.log10(high - low)));
  const characters = Math.max(0, Math.log10(Math.max(-low, high))) + 2 + places + (places > 0);
  return Math.max(40, 8 + 7 * Math.min(characters, 16));
}

function makeScalable(plot, { width, height }) {
  for (const layer of plot.querySelectorAll(".main-svg")) layer.setAttribute("viewBox", `0 0 ${width} ${height}`);
  plot.style.aspectRatio = `${width} / ${height}`;
}

/** The frame gets a `zoom` event with the span that was dragged over, or with none after a double click. */
function reportZooms(frame, plot) {
  const report = (detail) => frame.dispatchEvent(new CustomEvent("zoom", { detail }));
  plot.on("plotly_doubleclick", () => report(null));
  plot.on("plotly_relayout", (change) => {
    if (!Object.keys(change).some((key) => key.startsWith("xaxis.range"))) return;
    report(plot.layout.xaxis.range.map((time) => Date.parse(`${time.replace(" ", "T")}${time.includes(":") ? "Z" : ""}`)));
  });
}
