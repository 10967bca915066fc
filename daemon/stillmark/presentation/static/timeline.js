// The channel view's charts: which span they show, and when they are drawn again.
// The span is in the address, so that it can be bookmarked, sent to a colleague, and undone with Back.

import { drawChannel, drawInverseVelocity, erase } from "./chart.js";
import { address, get, Poller } from "./daemon.js";
import { byId, h, show } from "./dom.js";
import { channelHash, count } from "./parts.js";

const DAY = 86_400;
const SPANS = { "1 h": 3600, "1 d": DAY, "1 w": 7 * DAY, "30 d": 30 * DAY, "1 y": 365 * DAY, All: 1e10 };
const MOVES = { earlier: [-0.5, 1], later: [0.5, 1], in: [0, 1 / 3], out: [0, 3] };
const KEYS = { ArrowLeft: "earlier", ArrowRight: "later", "+": "in", "=": "in", "-": "out" };
const EARLIEST = Date.parse("1700-01-01");
const LATEST = Date.parse("2300-01-01");

const iso = (time) => new Date(Math.min(Math.max(time, EARLIEST), LATEST)).toISOString();
const poller = new Poller(draw);
let name, span, channel, plotly;
/** In milliseconds. It runs ahead of the chart, so that quick presses of a key add up. */
let shown = null;
/** All that the charts depend on, as it was when they were drawn. */
let drawn = null;
let pressed = false;
/** The last answer for the opening view, shown at once on the way back to it while the new one is read. */
let opening = null;

export function setUp() {
  const chart = byId("chart");
  byId("channel").addEventListener("click", ({ target: { dataset } }) => {
    if (dataset.move) move(dataset.move);
    if (dataset.last) location.hash = channelHash(name, { last: dataset.last });
  });
  chart.addEventListener("keydown", (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move(KEYS[event.key]);
  });
  chart.addEventListener("zoom", ({ detail }) => (detail ? zoom(...detail) : (location.hash = channelHash(name))));
  chart.addEventListener("pointerdown", () => (pressed = true));
  for (const release of ["pointerup", "pointercancel"]) addEventListener(release, () => (pressed = false), true);
  byId("span").addEventListener("submit", (event) => {
    event.preventDefault();
    const { from, to } = event.target.elements;
    zoom(...[from.valueAsNumber, to.valueAsNumber].sort((a, b) => a - b));
  });
  new ResizeObserver(redraw).observe(byId("spans").parentElement);
}

/** Plotly's script is large, so the site view does not wait for it. */
function loadPlotly() {
  return (plotly ??= new Promise((resolve, reject) => {
    const script = h("script", { src: "static/plotly.js" });
    script.addEventListener("load", resolve);
    script.addEventListener("error", () => {
      plotly = null;
      reject(new Error("Plotly did not load"));
    });
    document.head.append(script);
  }));
}

export function open(channelName, { from, to, last }) {
  if (channelName !== name) close();
  [name, span] = [channelName, { from, to, last }];
  const button = ([label, seconds]) =>
    h("button", { type: "button", "data-last": seconds, "aria-pressed": String(Number(last) === seconds) }, label);
  show(byId("spans"), Object.entries(SPANS).map(button));
  byId("chart").ariaBusy = true;
  drawn = null;
  if (opening && isOpening()) paint(opening);
  redraw();
}

export function close() {
  poller.stop();
  name = channel = drawn = shown = opening = null;
  for (const id of ["chart", "inverse"]) erase(byId(id));
  byId("forecast").hidden = true;
  show(byId("shown"));
}

export function follow(latest) {
  const isNews = !channel || latest.actions[0]?.id !== channel.actions[0]?.id;
  channel = latest;
  if (isNews) redraw();
}

export function redraw() {
  if (channel) poller.restart();
}

function move(direction) {
  if (!shown) return;
  const [shift, factor] = MOVES[direction];
  const length = Math.max(shown.end - shown.start, 1000);
  const middle = (shown.start + shown.end) / 2 + shift * length;
  zoom(middle - (factor * length) / 2, middle + (factor * length) / 2);
}

function zoom(start, end) {
  shown = { start, end };
  location.hash = channelHash(name, { from: iso(start), to: iso(end) });
}

async function draw(signal) {
  const chart = byId("chart");
  const { latest, actions, limits, forecast, behind } = channel;
  const theme = document.documentElement.dataset.theme;
  // A late reading can change the past and leave the latest estimate as it was, so each minute is news too.
  const minute = Math.floor(Date.now() / 60_000);
  const state = JSON.stringify([span, latest, actions[0], limits, forecast, behind, chart.clientWidth, theme, minute]);
  if (state === drawn || pressed) return;
  const buckets = Math.min(Math.max(chart.clientWidth, 200), 1200);
  const ask = (times) => get("page/chart", { channel: name, buckets, ...times }, signal);
  try {
    const [data, since] = await Promise.all([ask(span), forecast && ask({ from: forecast.onset }), loadPlotly()]);
    if (signal.aborted || pressed) return;
    byId("forecast").hidden = !forecast;
    paint(data);
    if (isOpening()) opening = data;
    if (forecast) drawInverseVelocity(byId("inverse"), since, forecast);
    [drawn, chart.ariaBusy] = [state, false];
  } catch (error) {
    if (signal.aborted) return;
    show(byId("shown"), h("span", { class: "error" }, `The chart is not up to date: ${error.message}`));
  }
}

const isOpening = () => !span.from && !span.to && !span.last;

function paint(data) {
  drawChannel(byId("chart"), data);
  const form = byId("span");
  shown = { start: data.start, end: data.end };
  if (!form.contains(document.activeElement)) {
    form.elements.from.value = iso(data.start).slice(0, 19);
    form.elements.to.value = iso(data.end + 999).slice(0, 19);
  }
  // A date in JavaScript has no microseconds, so the end is rounded up.
  byId("download").href = address("page/csv", { channel: name, from: iso(data.start), to: iso(Math.ceil(data.end)) });
  const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
  show(byId("shown"),
    `${plural(data.count, "reading")}, ${plural(data.blunders, "blunder")}`,
    data.thinned && "; drawn by their extremes",
    span.to ? "" : "; live",
  );
}
