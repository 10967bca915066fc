// The site view: the chosen channels as a list or on the plan, beside the alarms and the events.

import { bindSearch, hash, picked } from "./address.js";
import { address, get } from "./daemon.js";
import { byId, drawing, h, show } from "./dom.js";
import * as lists from "./lists.js";
import * as part from "./parts.js";

const PAGE = 50;
const MOST_COMPARED = 12;
const COLUMNS = ["State", "Channel", "Displacement", "Rate", "Estimate", "Last reading", "Trend"];
const FIRST_PAGES = { offset: null, alarms: null };

export const filters = () => picked("search", "level", "alarm", "group");
const isPlan = () => picked("view").view === "plan";

export function setUp() {
  bindSearch(byId("search"), FIRST_PAGES);
  byId("channels").addEventListener("click", ({ target }) => target.closest(".pager a") && byId("listing").scrollIntoView());
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || byId("site").hidden || event.target.closest("input, dialog")) return;
    event.preventDefault();
    byId("search").focus();
  });
}

export function open() {
  show(byId("site-title"), isPlan() ? "Plan" : "Channels");
}

export async function update(status, signal) {
  const width = Math.max(byId("filters").clientWidth, 200);
  const [site, plan] = await Promise.all([
    get("page/site", { ...filters(), ...picked("offset", "alarms", "events"), limit: isPlan() ? 0 : PAGE }, signal),
    isPlan() && get("page/plan", { ...filters(), width }, signal),
  ]);
  const isFiltered = Object.values(filters()).some(Boolean);
  const isNew = !status.readings && !isFiltered && !plan && site.total <= PAGE && !site.channels.some((c) => c.latest);
  const notices = [...site.notices, ...status.warnings];
  show(byId("attention"),
    lists.attention(site.attention, status.time, true, isFiltered ? "Open alarms of these channels" : undefined),
    notices.length > 0 && part.panel("Guards that are off", part.list(notices.map((text) => h("li", null, text)))),
  );
  show(byId("filters"), filterRows(site.counts));
  showPlan(plan?.svg);
  show(byId("channels"),
    isNew && !status.starting && firstReading(status),
    site.total ? (plan ? planNotes(plan, site) : table(site, status.time)) : isFiltered && noMatch(site, status),
  );
  show(byId("site-side"), lists.events("Recent events", site.events, true));
}

function filterRows(counts) {
  const set = filters();
  const tally = (number) => h("span", { class: "tally" }, part.count(number));
  const toggle = (key, label) => ([value, number]) =>
    part.choice([label(value), tally(number)], { [key]: value === set[key] ? null : value, ...FIRST_PAGES }, value === set[key]);
  /** What is chosen stays in view though nothing has it now, so that it can be let go. */
  const offered = (key) => (!set[key] || counts[key].some(([value]) => value === set[key]) ? counts[key] : [[set[key], 0], ...counts[key]]);
  const parent = set.group?.split("/").slice(0, -1).join("/");
  return [
    offered("level").length > 0 && part.choiceRow("Level", offered("level").map(toggle("level", (state) => part.level(state)))),
    offered("alarm").length > 0 && part.choiceRow("Alarm", offered("alarm").map(toggle("alarm", String))),
    (set.group || counts.group.length > 0) && part.choiceRow("Group",
      set.group && part.choice([set.group, " ✕"], { group: parent, ...FIRST_PAGES }, true, `Leave ${set.group}`),
      counts.group.map(toggle("group", (name) => name.replace(`${set.group}/`, ""))),
    ),
  ];
}

let shownPlan;

function showPlan(svg) {
  if (svg !== shownPlan) show(byId("plan"), svg && drawing(svg));
  shownPlan = svg;
}

function planNotes({ placed }, { total }) {
  const advice = " To place a channel, give it east and north in the settings or in the instrument table.";
  return h("div", { class: "bar" },
    h("span", { class: "quiet grow", id: "placed" }, `${part.count(placed)} of ${part.plural(total, "channel")} placed.`, !placed && advice),
    placed > 0 && h("a", { class: "button", href: address("api/plan.geojson", filters()), download: "plan.geojson" }, "Download GeoJSON"),
  );
}

function table(site, now) {
  const { channels, total } = site;
  const compared = { view: "comparison", show: channels.map(({ channel }) => channel), quantity: "displacement" };
  return [
    h("table", null,
      h("thead", null, h("tr", null, COLUMNS.map((name) => h("th", { scope: "col" }, name)))),
      h("tbody", null, channels.map((entry) => row(entry, now))),
    ),
    h("div", { class: "bar" },
      h("span", { class: "quiet grow", id: "total" }, part.plural(total, "channel"), total > 1 && ", the worst first"),
      total > 1 && total <= MOST_COMPARED && h("a", { class: "button", href: hash(compared) }, "Draw them on one chart"),
      part.pager("offset", PAGE, site),
    ),
  ];
}

function row(entry, now) {
  const { latest, gauges, figures, trend, description } = entry;
  const cell = (column) => h("td", { title: figures?.[column], "data-term": gauges?.[column].figure && column },
    gauges && [h("span", { class: "figure" }, gauges[column].figure), part.gauge(gauges[column])]);
  return h("tr", { "data-key": entry.channel },
    h("td", null, part.state(entry)),
    h("th", { scope: "row" }, part.channelLink(entry.channel), description && h("div", { class: "quiet" }, description)),
    ["displacement", "rate", "estimate"].map(cell),
    h("td", null, latest ? part.age(latest.time, now) : "never"),
    h("td", null, trend && [
      h("svg", { class: "trend", viewBox: "-2 -2 124 28", role: "img" },
        h("title", null, `The estimate over the last ${trend.span}`),
        h("polyline", { points: trend.points }),
      ),
      h("span", { class: "quiet" }, trend.span),
    ]),
  );
}

function noMatch({ rejected }, { topics }) {
  const { search } = filters();
  return h("div", { id: "no-match" },
    h("p", null, "No channel matches."),
    search && h("p", { class: "quiet" }, "Stillmark hears only the topics ", h("code", null, topics.join(", ")),
      ". A channel is named by its topic without the fixed start: under ", h("code", null, "sensors/#"), ", the topic ",
      h("code", null, "sensors/dam/crest"), " gives ", h("code", null, "dam/crest"),
      ". If the station publishes elsewhere, add its topic to [[sources]]."),
    search && rejected > 0 && h("p", null,
      h("a", { href: hash({ view: "stations", search }) }, "Messages on such a topic were rejected: see why.")),
  );
}

function firstReading({ broker, topics }) {
  const [, host, port] = broker.match(/:\/\/\[?(.*?)\]?:(\d+)/);
  const topic = (topics[0] ?? "sensors/#").replace("#", "dam/crest").replaceAll("+", "dam");
  const command = `mosquitto_pub -h ${host} -p ${port} -t '${topic}'`;
  return h("div", { id: "first-reading" },
    h("h2", null, "No readings yet"),
    h("p", null, "Stillmark listens to ", h("code", null, topics.join(", ")), " on ", h("code", null, broker),
      ". A channel appears here with its first reading. Send one:"),
    h("pre", null, `${command} -m 20.1`),
    h("p", null, "A bare number is stamped on arrival. To give the time of the measurement:"),
    h("pre", null, `${command} -m '{"time": "${new Date().toISOString().slice(0, 19)}Z", "value": 20.1}'`),
    h("p", null, "Add any options that your broker needs for TLS or a login. If your stations publish already, ",
      h("a", { href: hash({ view: "stations" }) }, "see whether their messages are rejected"), ", and why."),
  );
}
