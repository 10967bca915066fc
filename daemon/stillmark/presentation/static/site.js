// The site view: every channel, the worst first, beside the alarms, the events and the daemon's health.

import { get } from "./daemon.js";
import { byId, h, show } from "./dom.js";
import * as part from "./parts.js";

const PAGE = 50;
const MOST_ALARMS = 50;
const COLUMNS = ["State", "Channel", "Estimate", "Rate", "Last reading", "Trend"];
let search = "";
let offset = 0;

export function setUp(refresh) {
  byId("search").addEventListener("input", (event) => {
    [search, offset] = [event.target.value, 0];
    refresh();
  });
  byId("channels").addEventListener("click", (event) => {
    const { turn } = event.target.dataset;
    if (!turn) return;
    offset = Math.max(0, offset + PAGE * Number(turn));
    byId("listing").scrollIntoView();
    refresh();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || byId("site").hidden || event.target.closest("input, dialog")) return;
    event.preventDefault();
    byId("search").focus();
  });
}

export async function update(status, signal) {
  const site = await get("page/site", { search, offset, limit: PAGE }, signal);
  const raised = Object.values(status.alarms).reduce((sum, some) => sum + some);
  show(byId("attention"), part.attention(site.alarms, site.forecasts, site.alarms.length < MOST_ALARMS ? 0 : raised, true));
  const isNew = !status.readings && site.channels.length === status.channels && !site.channels.some((c) => c.latest);
  show(byId("channels"), isNew && firstReading(status), status.channels > 0 && table(site, status.time));
  show(byId("site-side"),
    part.panel("Recent events", part.list(site.events, (event) => part.eventItem(event, true), "None yet.")),
    part.panel("Rejected messages", part.list(site.rejects, rejectItem, "None.")),
    part.panel("Daemon", health(status)),
  );
}

function table({ channels, total }, now) {
  if (!total) return h("p", { class: "quiet" }, "No channel's name holds all of these words.");
  const turn = (label, step, disabled) => h("button", { type: "button", "data-turn": step, disabled }, label);
  const range = `${part.count(offset + 1)}–${part.count(offset + channels.length)} of `;
  return [
    h("table", null,
      h("thead", null, h("tr", null, COLUMNS.map((name) => h("th", { scope: "col" }, name)))),
      h("tbody", null, channels.map((entry) => row(entry, now))),
    ),
    h("div", { class: "bar" },
      h("span", { class: "quiet grow", id: "total" },
        total > PAGE && range, part.count(total), total === 1 ? " channel" : " channels, the worst first"),
      total > PAGE && [turn("Previous", -1, !offset), turn("Next", 1, offset + PAGE >= total)],
    ),
  ];
}

function row(entry, now) {
  const { latest, figures, trend } = entry;
  return h("tr", { "data-key": entry.channel },
    h("td", null, part.state(entry)),
    h("th", { scope: "row" }, part.channelLink(entry.channel)),
    h("td", null, unbroken(figures?.estimate)),
    h("td", null, unbroken(figures?.rate)),
    h("td", null, latest ? part.moment(latest.time, part.age(latest.time, now)) : "never"),
    h("td", null, trend && [
      h("svg", { class: "trend", viewBox: "-2 -2 124 28", role: "img" },
        h("title", null, `The estimate over the last ${trend.span}`),
        h("polyline", { points: trend.points }),
      ),
      h("span", { class: "quiet" }, trend.span),
    ]),
  );
}

/** If a figure must break, it does so before its unit. */
const unbroken = (figure) => figure?.replace(" ± ", "\u00a0±\u00a0");

function firstReading({ broker, topics }) {
  const [, host, port] = broker.match(/:\/\/\[?(.*?)\]?:(\d+)$/);
  const topic = (topics[0] ?? "sensors/#").replace("#", "dam/crest").replaceAll("+", "dam");
  const command = `mosquitto_pub -h ${host} -p ${port} -t '${topic}'`;
  return h("div", { id: "first-reading" },
    h("h2", null, "No readings yet"),
    h("p", null, "Stillmark listens to ", h("code", null, topics.join(", ")), " on ", h("code", null, broker),
      ". A channel appears here with its first reading. Send one:"),
    h("pre", null, `${command} -m 20.1`),
    h("p", null, "A bare number is stamped on arrival. To give the time of the measurement:"),
    h("pre", null, `${command} -m '{"time": "${new Date().toISOString().slice(0, 19)}Z", "value": 20.1}'`),
    h("p", null, "Add any options that your broker needs for TLS or a login. ",
      "If your stations publish already, see whether their messages are rejected, and why."),
  );
}

function rejectItem(reject) {
  return h("li", null,
    h("div", { class: "line" },
      h("b", null, part.words(reject.reason)),
      h("span", { class: "name grow" }, part.breakable(reject.source || reject.channel)),
      h("span", { class: "quiet" }, part.toTheMinute(reject.at)),
    ),
    h("div", null, reject.detail.slice(0, 300)),
    reject.payload && h("code", { class: "payload" }, reject.payload.slice(0, 200)),
  );
}

function health(status) {
  const counts = (...names) => names.map((name) => `${name} ${part.count(status[name])}`).join(", ");
  return part.facts([
    ["Broker", `${status.broker}, ${status.connected ? "connected" : "not connected"}`],
    ["Topics", status.topics.join(", ")],
    ["Running", `${part.duration(status.uptime)}, version ${status.version}`],
    ["Received", counts("messages", "readings")],
    ["Turned away", counts("rejects", "repeats", "dropped")],
    ["Waiting", counts("backlog", "outbox")],
    ["Catching up", status.behind > 0 && `${part.count(status.behind)} of ${part.count(status.channels)} channels`],
  ]);
}
