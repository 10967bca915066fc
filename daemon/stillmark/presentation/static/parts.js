// The pieces that the site view and the channel view share.

import { h } from "./dom.js";

const AGES = [["y", 31_557_600, 2], ["d", 86_400, 2], ["h", 3600, 2], ["min", 60, 2], ["s", 1, 0]];
const NOTED_FLAGS = ["warming_up", "jump_suspected", "covariate_missing", "extrapolated", "inferred"];

export const count = (number) => number.toLocaleString("en");
export const words = (name) => name.replaceAll("_", " ");
export const channelHash = (channel, span = {}) => `#${new URLSearchParams({ channel, ...span })}`;

export function duration(seconds) {
  const [name, length] = AGES.find(([, length, least]) => seconds >= least * length) ?? AGES.at(-1);
  return `${Math.floor(seconds / length)} ${name}`;
}

/** `now` is the daemon's clock, which the browser's need not match. */
export function age(time, now) {
  const seconds = (Date.parse(now) - Date.parse(time)) / 1000;
  return seconds < -60 ? `${duration(-seconds)} ahead` : `${duration(Math.max(seconds, 0))} ago`;
}

export const utc = (time) => `${time.slice(0, 19).replace("T", " ").replace(/:00$/, "")} UTC`;

/** Text in which no line breaks within a time. */
export const prose = (text) =>
  text.split(/(\d{4}-\d\d-\d\d [\d:]+\d(?: UTC)?)/).map((piece, i) => (i % 2 ? h("time", null, piece) : piece));

export function moment(time, text = utc(time)) {
  const local = new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
  return h("time", { datetime: time, title: `${utc(time)}\n${local}` }, text);
}

export const toTheMinute = (time) => moment(time, utc(`${time.slice(0, 16)}:00`));

export const level = (name, text = words(name)) => h("span", { class: `level ${name}` }, text);

/** A name may break after each slash. */
export const breakable = (name) => name.split(/(?<=\/)/).map((part) => [part, h("wbr")]);

export const channelLink = (name) => h("a", { class: "name", href: channelHash(name) }, breakable(name));

export function actionButton(label, action, description) {
  return h("button", { type: "button", "data-action": JSON.stringify(action), "aria-label": description }, label);
}

export function state(entry) {
  const flags = entry.latest?.flags.split("|") ?? [];
  const notes = [
    ...entry.alarms,
    entry.forecast && entry.level !== "normal" && "forecast",
    entry.behind && "catching up",
    ...NOTED_FLAGS.filter((flag) => flags.includes(flag)).map(words),
  ].filter(Boolean);
  return [level(headline(entry)), " ", notes.length > 0 && h("span", { class: "notes" }, notes.join(", "))];
}

function headline(entry) {
  if (entry.retired) return "retired";
  if (entry.level !== "normal") return entry.level;
  if (entry.forecast) return "forecast";
  return entry.latest ? "normal" : "no_data";
}

export function panel(title, ...content) {
  return h("section", { "data-key": title, "aria-label": title }, h("h2", null, title), content);
}

export function list(items, render, whenEmpty) {
  if (!items.length) return h("p", { class: "quiet" }, whenEmpty);
  return h("ul", { class: "list", tabindex: items.length > 5 && 0 }, items.map(render));
}

export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  const entry = ([term, value]) => h("div", { "data-key": term }, h("dt", null, term), h("dd", null, value));
  return h("dl", { class: "facts" }, given.map(entry));
}

/** Open alarms and standing forecasts. `total` counts the alarms that are not listed too. */
export function attention(alarms, forecasts, total, named) {
  const items = [
    ...forecasts.map((forecast) => forecastItem(forecast, named)),
    ...alarms.map((alarm) => alarmItem(alarm, named)),
  ];
  return [
    h("h2", null, "Open alarms"),
    list(items, (item) => item, "None."),
    total > alarms.length && h("p", { class: "quiet" }, `The worst ${alarms.length} of ${count(total)}.`),
  ];
}

function forecastItem(forecast, named) {
  return h("li", { "data-key": `forecast ${forecast.channel}` },
    h("div", { class: "line" }, level("forecast"), named && channelLink(forecast.channel)),
    h("div", null, prose(forecast.text)),
  );
}

function alarmItem(alarm, named) {
  const { channel, name, acknowledged, shelved } = alarm;
  const which = `${name} on ${channel}`;
  const offer = (label, action) => actionButton(label, { ...action, channel }, `${label} ${which}`);
  const by = (action) => [`by ${action.author}`, action.comment && `: ${action.comment}`];
  return h("li", { "data-key": which },
    h("div", { class: "line" }, level(alarm.level), h("b", null, name), named && channelLink(channel)),
    alarm.text && h("div", null, prose(alarm.text.replace(`${alarm.quantity} `, "$&was "))),
    acknowledged && h("div", { class: "quiet" }, "✓ Acknowledged ", by(acknowledged)),
    shelved && h("div", { class: "quiet" }, "Shelved until ", moment(shelved.end), " ", by(shelved)),
    h("div", { class: "line" },
      h("span", { class: "quiet grow" }, "since ", toTheMinute(alarm.since)),
      h("span", { class: "line" },
        !acknowledged && offer("Acknowledge", { kind: "acknowledge", alarm: name }),
        shelved
          ? offer("Unshelve", { kind: "undo", action: shelved.id, about: `Shelved the alarm ${name}` })
          : offer("Shelve", { kind: "shelve", alarm: name }),
      ),
    ),
  );
}

export function eventItem(event, named, ...more) {
  return h("li", { "data-key": event.id, class: event.superseded && "void" },
    h("div", { class: "line" },
      h("b", null, event.title),
      h("span", { class: "grow" }, named && (event.listed ? channelLink(event.channel) : event.channel)),
      h("span", { class: "quiet" }, toTheMinute(event.time)),
    ),
    h("div", null, prose(event.text), event.superseded && " (superseded: the record no longer bears it out)"),
    more,
  );
}
