// The channel view: how the channel stands, what happened to it, and what a person can do about it.

import { get, Refusal } from "./daemon.js";
import { byId, h, show } from "./dom.js";
import * as part from "./parts.js";
import * as timeline from "./timeline.js";

let name = null;

export function open(channel, span) {
  if (channel !== name) {
    name = channel;
    show(byId("channel-title"), part.breakable(name));
    show(byId("figures"));
    byId("channel-body").hidden = true;
  }
  timeline.open(name, span);
}

export function close() {
  name = null;
  timeline.close();
}

export async function update(status, signal) {
  try {
    render(await get("page/channel", { channel: name }, signal), status.time);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    show(byId("figures"), h("p", { class: "error" }, error.message));
  }
}

const covariate = (load, i) => [i > 0 && ", ", part.channelLink(load)];

function render(channel, now) {
  const { latest, figures } = channel;
  byId("channel-body").hidden = false;
  show(byId("figures"), part.facts([
    ["State", part.state(channel)],
    ["Estimate", figures?.estimate],
    ["Rate", figures?.rate],
    ["Displacement", figures?.displacement],
    ["Noise", figures?.noise],
    ["Last reading", latest ? part.moment(latest.time, part.age(latest.time, now)) : "never"],
    ["Usual interval", channel.interval],
    ["Covariates", channel.covariates.length > 0 && channel.covariates.map(covariate)],
  ]));
  show(byId("channel-attention"), part.attention(channel.open, [channel.forecast].filter(Boolean), 0, false));
  show(byId("channel-side"),
    channel.limits.length > 0 && part.panel("Limits", limits(channel.limits)),
    part.panel("Events", part.list(channel.events, (event) => eventItem(event, channel), "None yet.")),
    part.panel("Actions", buttons(channel), part.list(channel.actions, actionItem, "None has been taken.")),
  );
  timeline.follow(channel);
}

function limits(all) {
  const grouped = (some, key) => Object.values(Object.groupBy(some, (limit) => `of ${limit[key]}`));
  const rung = (sides) =>
    h("div", { class: "rung" }, h("span", null, part.level(sides[0].level)), sides.map(({ text }) => text).join(" or "));
  const rule = (some) =>
    h("li", null, h("div", null, h("b", null, some[0].name), `, on the ${some[0].quantity}`), grouped(some, "level").map(rung));
  return part.list(grouped(all, "name"), rule);
}

const unmarked = (jump, actions) =>
  !jump.superseded && !actions.some((action) => !action.undone && action.events?.includes(jump.id));

function eventItem(event, { actions }) {
  const canMark = event.kind === "jump" && unmarked(event, actions);
  const mark = { kind: "maintenance", channel: name, event: event.id, about: `The jump of ${event.text}` };
  return part.eventItem(event, false, canMark && part.actionButton("Mark as maintenance", mark));
}

const choice = ({ id, onset, text }) => ({ id, text: `${text.split(",")[0]} at ${part.utc(onset)}` });

function buttons({ unit, jumps, actions, retired }) {
  const choices = jumps.filter((jump) => unmarked(jump, actions)).map(choice);
  return h("div", { class: "line" },
    part.actionButton("Set baseline", { kind: "baseline", channel: name, unit }),
    part.actionButton("Mark maintenance", { kind: "maintenance", channel: name, choices }),
    part.actionButton("Shelve alarms", { kind: "shelve", channel: name }),
    part.actionButton("Exclude readings", { kind: "exclude", channel: name }),
    !retired && part.actionButton("Retire", { kind: "retire", channel: name }),
  );
}

function actionItem(action) {
  const undo = { kind: "undo", channel: name, action: action.id, about: action.text };
  return h("li", { "data-key": action.id, class: action.undone && "void" },
    h("div", null, `${action.id}. `, part.prose(action.text), action.undone && " (undone)"),
    action.comment && h("div", null, h("q", null, action.comment)),
    h("div", { class: "line" },
      h("span", { class: "quiet grow" }, action.author, ", ", part.toTheMinute(action.at)),
      !action.undone && action.kind !== "undo" && part.actionButton("Undo", undo, `Undo action ${action.id}`),
    ),
  );
}
