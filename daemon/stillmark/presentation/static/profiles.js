// A string's or a track's displacement against depth or chainage, at chosen dates.

import { choose, chosen } from "./address.js";
import { drawChart, erase } from "./chart.js";
import { fromWallTime, toTheMinute } from "./clock.js";
import { get, loadPlotly, Refusal } from "./daemon.js";
import { byId, h, show } from "./dom.js";
import { choice, choiceRow } from "./parts.js";

let dates = [];
/** All that the charts depend on, as it was when they were drawn. */
let drawn;

export function setUp() {
  byId("add-date").addEventListener("submit", (event) => {
    event.preventDefault();
    choose({ date: [...dates, new Date(fromWallTime(event.target.elements.date.value)).toISOString()] });
  });
}

export async function update({ lines }, signal) {
  const line = chosen().get("line") ?? lines[0];
  const lineChoices = choiceRow("Line", lines.map((name) => choice(name, { line: name }, name === line)));
  const removal = (date) =>
    choice([toTheMinute(date), " ✕"], { date: dates.filter((other) => other !== date) }, false, `Remove ${toTheMinute(date)}`);
  try {
    const [found] = await Promise.all([get("page/profiles", { line, date: chosen().getAll("date") }, signal), loadPlotly()]);
    dates = found.dates;
    const reset = chosen().has("date") && choice("Spread over the record", { date: null }, false);
    show(byId("profile-choices"), lineChoices, choiceRow("Dates", dates.map(removal), reset));
    draw(found.charts);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    show(byId("profile-choices"), lineChoices, h("p", { class: "error" }, error.message));
    draw([]);
  }
}

function draw(charts) {
  const place = byId("profile-charts");
  place.hidden = !charts.length;
  const state = JSON.stringify([charts, place.clientWidth, document.documentElement.dataset.theme]);
  if (state === drawn) return;
  drawn = state;
  [...place.children].forEach(erase);
  place.className = charts[0]?.axis ?? "";
  place.replaceChildren(...charts.map(() => h("div", { class: "chart" })));
  charts.forEach((chart, i) => drawChart(place.children[i], chart));
}
