// The channel view: how the channel stands, what happened to it, and what a person can do about it.

import { hash, picked } from "./address.js";
import { toTheMinute } from "./clock.js";
import { get, Refusal } from "./daemon.js";
import { byId, h, show } from "./dom.js";
import * as lists from "./lists.js";
import * as part from "./parts.js";
import * as timeline from "./timeline.js";

let name = null;

export function open() {
  const { channel } = picked("channel");
  if (channel !== name) {
    name = channel;
    show(byId("channel-title"), part.breakable(name));
    show(byId("figures"));
    byId("channel-body").hidden = true;
  }
  timeline.open(byId("channel-plots"), { path: "page/chart", choices: { channel }, csv: "page/csv", caption });
}

function caption({ count, blunders, thinned }) {
  return `${part.plural(count, "reading")}, ${part.plural(blunders, "blunder")}${thinned ? "; drawn by their extremes" : ""}`;
}

export async function update(status, signal) {
  try {
    const channel = await get("page/channel", { ...picked("channel", "alarms", "events"), ...timeline.chosenSpan() }, signal);
    // A message links to its alarm's name, which for an alarm on several channels has no view of its own.
    if (channel.is_alarm_only) location.replace(hash({ search: name }));
    else render(channel, status.time);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    byId("channel-body").hidden = true;
    show(byId("figures"), h("p", { class: "error" }, error.message, ". ", h("a", { href: "#" }, "All channels")));
  }
}

function render(channel, now) {
  const { latest, actions, limits, attention, behind, description } = channel;
  const isZoomed = Object.values(timeline.chosenSpan()).some(Boolean);
  byId("channel-body").hidden = false;
  show(byId("figures"), description && h("p", null, description), notices(channel), part.facts(figures(channel, now)));
  show(byId("channel-attention"), lists.attention(attention, now, false));
  show(byId("channel-side"),
    limits.length > 0 && part.panel("Limits", part.list(limitItems(limits))),
    lists.events(isZoomed ? "Events in this span" : "Events", channel.events, false, (event) => markButton(event, actions)),
    part.panel("Actions", buttons(channel), part.list(actions.map(actionItem), "None has been taken.")),
  );
  timeline.follow([latest, limits, attention.outlooks, behind], actions[0]);
}

/** Why the figures may say less than they seem to. */
function notices({ span, latest, events }) {
  const notice = (...content) => h("p", { class: "notice" }, content);
  const failure = events.items.find(({ kind, time }) => kind === "epoch_failed" && !(Date.parse(latest?.time) > Date.parse(time)));
  return [
    span && notice("Not held against its limits until ", part.moment(span.end), `: see action ${span.id}, by ${span.author}.`),
    failure && notice("Since ", part.moment(failure.time), `, ${failure.text}.`),
  ];
}

function figures(channel, now) {
  const { latest, figures: precise = {}, gauges, relatives, line } = channel;
  const gauged = (column, figure) => figure && [figure, part.gauge(gauges[column])];
  const listed = (links) => links.length > 0 && links.map((link, i) => [i > 0 && ", ", link]);
  const comparison = (label, others, against) => h("a", { href: hash({ view: "comparison", show: [name, ...others], against }) }, label);
  return [
    ["State", part.state(channel)],
    ["Displacement", gauged("displacement", gauges?.displacement.figure)],
    ["Rate, without short cycles and loads", gauged("rate", precise.rate)],
    ["Estimate", gauged("estimate", precise.estimate)],
    ["Noise", precise.noise],
    ["Last reading", latest ? part.age(latest.time, now) : "never"],
    ["Usual interval", channel.interval],
    ...Object.entries(relatives).map(([relation, names]) => [relation, listed(names.map(part.channelLink))]),
    ["Draw", listed([
      comparison("with others", []),
      ...relatives.Covariates.map((load) => comparison(`against ${load}`, [load], load)),
      ...(line ? [h("a", { href: hash({ view: "profiles", line }) }, "its profile")] : []),
    ])],
  ];
}

function limitItems(all) {
  const grouped = (some, key) => [...Map.groupBy(some, (limit) => limit[key]).values()];
  const rung = (sides) =>
    h("div", { class: "rung" }, h("span", null, part.level(sides[0].level)), sides.map(({ text }) => text).join(" or "));
  return grouped(all, "name").map((some) =>
    h("li", null, h("div", null, h("b", null, some[0].name), `, on the ${some[0].quantity}`), grouped(some, "level").map(rung)));
}

const unmarked = (jump, actions) =>
  !jump.superseded && !actions.some((action) => !action.undone && action.events?.includes(jump.id));

function markButton(event, actions) {
  const mark = { kind: "maintenance", channel: name, event: event.id, about: `The jump of ${event.text}` };
  return event.kind === "jump" && unmarked(event, actions) && part.actionButton("Mark as maintenance", mark);
}

function buttons({ unit, jumps, actions, retired, readings }) {
  const offer = (label, kind, more) => part.actionButton(label, { kind, channel: name, ...more });
  const choice = ({ id, onset, text }) => ({ id, text: `${text.split(",")[0]} at ${toTheMinute(onset)}` });
  return h("div", { class: "line" },
    readings && offer("Enter reading", "enter"),
    readings?.length > 0 && offer("Correct reading", "correct", { readings }),
    offer("Set baseline", "baseline", { unit }),
    offer("Mark maintenance", "maintenance", { choices: jumps.filter((jump) => unmarked(jump, actions)).map(choice) }),
    offer("Shelve alarms", "shelve"),
    offer("Exclude readings", "exclude"),
    !retired && offer("Retire", "retire"),
  );
}

function actionItem(action) {
  const undo = { kind: "undo", channel: name, action: action.id, about: action.text };
  return h("li", { "data-key": action.id, class: action.undone && "void" },
    h("div", null, `${action.id}. `, part.prose(action.text), action.undone && " (undone)"),
    action.comment && h("div", null, h("q", null, action.comment)),
    h("div", { class: "line" },
      h("span", { class: "quiet grow" }, action.author, ", ", part.moment(action.at)),
      !action.undone && action.kind !== "undo" && part.actionButton("Undo", undo, `Undo action ${action.id}`),
    ),
  );
}
