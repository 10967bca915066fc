// A chart over time: which span it shows, and when it is drawn again.

import { choose, picked } from "./address.js";
import { drawChart, erase } from "./chart.js";
import { fromWallTime, wallTime } from "./clock.js";
import { address, get, loadPlotly, Poller } from "./daemon.js";
import { byId, h, show } from "./dom.js";

const DAY = 86_400;
const SPANS = { "1 h": 3600, "1 d": DAY, "1 w": 7 * DAY, "30 d": 30 * DAY, "1 y": 365 * DAY, All: 1e10 };
const MOVES = { earlier: [-0.5, 1], later: [0.5, 1], in: [0, 1 / 3], out: [0, 3] };
const KEYS = { ArrowLeft: "earlier", ArrowRight: "later", "+": "in", "=": "in", "-": "out" };
const EARLIEST = Date.parse("1700-01-01");
const LATEST = Date.parse("2300-01-01");

const iso = (time) => new Date(Math.min(Math.max(time, EARLIEST), LATEST)).toISOString();
const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const poller = new Poller(draw);
let subject, span, news;
/** In milliseconds. It runs ahead of the chart, so that quick presses of a key add up. */
let shown = null;
/** All that the charts depend on, as it was when they were drawn. */
let drawn = null;
let pressed = false;
/** Whether a person has typed in From or To, and not yet pressed Show. */
let typing = false;
/** The last answer for the opening view, shown at once on the way back to it while the new one is read. */
let opening = null;

export const chosenSpan = () => picked("from", "to", "last");
const chooseSpan = (changes) => choose({ from: null, to: null, last: null, events: null, ...changes });
const isOpening = () => !Object.values(span).some(Boolean);

export function setUp() {
  const chart = byId("chart");
  byId("timeline").addEventListener("click", ({ target: { dataset } }) => {
    if (dataset.move) move(dataset.move);
    if (dataset.last) chooseSpan({ last: dataset.last });
  });
  chart.addEventListener("keydown", (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move(KEYS[event.key]);
  });
  chart.addEventListener("zoom", ({ detail }) => (detail ? zoom(...detail) : chooseSpan({})));
  chart.addEventListener("pointerdown", () => (pressed = true));
  for (const release of ["pointerup", "pointercancel"]) addEventListener(release, () => (pressed = false), true);
  byId("span").addEventListener("input", () => (typing = true));
  byId("span").addEventListener("submit", (event) => {
    event.preventDefault();
    const { from, to } = event.target.elements;
    zoom(...[from.value, to.value].map(fromWallTime).sort((a, b) => a - b));
  });
  new ResizeObserver(redraw).observe(byId("spans").parentElement);
}

/** `wanted` gives the daemon's `path` and its `choices`, a `caption` for its answer, and perhaps a `csv` path. */
export function open(place, wanted) {
  if (!isSame(wanted, subject)) close();
  if (isSame(span, chosenSpan())) return;
  [subject, span, drawn, typing] = [wanted, chosenSpan(), null, false];
  if (byId("timeline").parentElement !== place) place.append(byId("timeline"));
  byId("timeline").hidden = false;
  const button = ([label, seconds]) =>
    h("button", { type: "button", "data-last": seconds, "aria-pressed": String(Number(span.last) === seconds) }, label);
  show(byId("spans"), Object.entries(SPANS).map(button));
  byId("chart").ariaBusy = true;
  if (opening && isOpening()) paint(opening);
  redraw();
}

export function close() {
  poller.stop();
  subject = span = news = drawn = opening = null;
  byId("timeline").hidden = true;
  clear();
}

/** The chart is drawn again once `latest` differs from before: soon, or at once if `edits` does. */
export function follow(latest, edits) {
  const isUrgent = !news || !isSame(edits, news.edits);
  news = { latest, edits };
  if (isUrgent) redraw();
}

export function redraw() {
  if (subject && news) poller.restart();
}

function clear() {
  shown = null;
  for (const id of ["chart", "inverse"]) erase(byId(id));
  byId("forecast").hidden = byId("download").hidden = true;
  byId("download").removeAttribute("href");
  byId("span").reset();
  show(byId("shown"));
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
  chooseSpan({ from: iso(start), to: iso(end) });
}

async function draw(signal) {
  const chart = byId("chart");
  // A late reading can change the past and leave the latest estimate as it was, so each minute is news too.
  const state = [news, chart.clientWidth, document.documentElement.dataset.theme, Math.floor(Date.now() / 60_000)];
  if (isSame(state, drawn) || pressed) return;
  const buckets = Math.min(Math.max(chart.clientWidth, 200), 1200);
  try {
    const [charts] = await Promise.all([get(subject.path, { ...subject.choices, ...span, buckets }, signal), loadPlotly()]);
    if (signal.aborted || pressed) return;
    paint(charts);
    if (isOpening()) opening = charts;
    [drawn, chart.ariaBusy] = [state, false];
  } catch (error) {
    if (signal.aborted) return;
    // What was drawn for another span must not pass for this one.
    if (!drawn) clear();
    chart.ariaBusy = false;
    show(byId("shown"), h("span", { class: "error" }, `The chart is not up to date: ${error.message}`));
  }
}

function paint([data, inverse]) {
  drawChart(byId("chart"), data, { zooms: !data.along });
  byId("forecast").hidden = !inverse;
  if (inverse) drawChart(byId("inverse"), inverse);
  shown = { start: data.start, end: data.end };
  const { from, to } = byId("span").elements;
  if (!typing) [from.value, to.value] = [data.start, data.end + 999].map((time) => wallTime(time).slice(0, 19));
  if (subject.csv) {
    // A date in JavaScript has no microseconds, so the end is rounded up.
    const href = address(subject.csv, { ...subject.choices, from: iso(data.start), to: iso(Math.ceil(data.end)) });
    Object.assign(byId("download"), { href, hidden: false });
  }
  show(byId("shown"), subject.caption(data), !span.to && "; up to the latest");
}
