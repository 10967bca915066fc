// The small pieces that the views share.

import { hash, hashWith } from "./address.js";
import { toTheMinute, zone } from "./clock.js";
import { h } from "./dom.js";

const AGES = [["y", 31_557_600, 2], ["d", 86_400, 2], ["h", 3600, 2], ["min", 60, 2], ["s", 1, 0]];
const NOTED_FLAGS = ["warming_up", "jump_suspected", "covariate_missing", "extrapolated", "inferred"];

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const stateName = (state) => (state === "silent" ? "sensor alarm" : words(state));

export function duration(seconds) {
  const [name, length] = AGES.find(([, length, least]) => seconds >= least * length) ?? AGES.at(-1);
  return `${Math.floor(seconds / length)} ${name}`;
}

/** `now` is the daemon's clock, which the browser's need not match. */
export function age(time, now) {
  const seconds = (Date.parse(now) - Date.parse(time)) / 1000;
  return moment(time, seconds < -60 ? `${duration(-seconds)} ahead` : `${duration(Math.max(seconds, 0))} ago`);
}

export const moment = (time, text = toTheMinute(time)) =>
  h("time", { datetime: time, title: `${toTheMinute(time)} ${zone}\n${time}` }, text);

/** Text in which no line breaks within a time. */
export const prose = (text) =>
  text.split(/(\d{4}-\d\d-\d\d [\d:]+\d)/).map((piece, i) => (i % 2 ? h("time", null, piece) : piece));

export const level = (name, text = stateName(name)) => h("span", { class: `level ${name}` }, text);

/** A name may break after each slash. */
export const breakable = (name) => name.split(/(?<=\/)/).map((part) => [part, h("wbr")]);

export const channelLink = (channel) => h("a", { class: "name", href: hash({ channel }) }, breakable(channel));

export function actionButton(label, action, description) {
  return h("button", { type: "button", "data-action": JSON.stringify(action), "aria-label": description }, label);
}

/** A link that changes what is chosen in the address. */
export function choice(content, changes, isChosen, description) {
  const attributes = { class: "choice", href: hashWith(changes), "aria-current": isChosen && "true", "aria-label": description };
  return h("a", { ...attributes, "data-key": description ?? Object.keys(changes)[0] }, content);
}

export const choiceRow = (label, ...choices) =>
  h("div", { class: "line", role: "group", "aria-label": label, "data-key": label }, h("span", { class: "term" }, label), choices);

export function state({ states: [first, ...others], alarms, latest, behind }) {
  const flags = latest?.flags.split("|") ?? [];
  const notes = [
    ...alarms,
    ...others.filter((other) => !["critical", "warning", "watch", "silent"].includes(other)),
    ...(behind ? ["catching up"] : []),
    ...NOTED_FLAGS.filter((flag) => flags.includes(flag)).map(words),
  ];
  return [level(first), " ", notes.length > 0 && h("span", { class: "notes" }, notes.join(", "))];
}

/** How near a quantity is to its limit. */
export function gauge({ text, share, level: reached }) {
  const bar = share != null && h("span", { class: "bar-of", style: `--share: ${Math.min(share, 1).toFixed(2)}` });
  return text && h("div", { class: `gauge ${reached}` }, bar, text);
}

export function panel(title, ...content) {
  return h("section", { "data-key": title, "aria-label": title }, h("h2", null, title), content);
}

export function list(items, whenEmpty) {
  if (!items.length) return h("p", { class: "quiet" }, whenEmpty);
  return h("ul", { class: "list", tabindex: items.length > 5 && 0 }, items);
}

/** `key` names the list's offset in the address. Without a `total`, `more` says whether a page follows. */
export function pager(key, size, { offset, total, more = offset + size < total }, [back, on] = ["Previous", "Next"]) {
  const turn = (label, to, can) =>
    h("a", { class: "button", "data-key": label, href: can && hashWith({ [key]: to || null }), "aria-disabled": !can && "true" }, label);
  const range = total && `${count(offset + 1)}–${count(Math.min(offset + size, total))} of ${count(total)}`;
  return (offset > 0 || more) && h("div", { class: "line pager" },
    h("span", { class: "quiet grow" }, range),
    turn(back, Math.max(offset - size, 0), offset > 0),
    turn(on, offset + size, more),
  );
}

export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  const entry = ([term, value]) => h("div", { "data-key": term }, h("dt", null, term), h("dd", null, value));
  return h("dl", { class: "facts" }, given.map(entry));
}
