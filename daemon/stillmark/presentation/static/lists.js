// Open alarms and events, as the site view and the channel view list them.

import { h } from "./dom.js";
import { actionButton, channelLink, level, list, moment, pager, panel, prose } from "./parts.js";

export const PAGE = 20;

const subject = ({ channel, listed }) => (listed ? channelLink(channel) : h("span", { class: "name" }, channel));

/** With `named`, each says which channel it is of. */
export function attention(open, now, named, title = "Open alarms") {
  const items = open.alarms.map((alarm) => alarmItem(alarm, named));
  items.splice(open.leading, 0, ...open.outlooks.map((outlook) => outlookItem(outlook, now, named)));
  return panel(title, list(items, "None."), pager("alarms", PAGE, open));
}

function outlookItem(outlook, now, named) {
  const isDue = Date.parse(outlook.earliest) <= Date.parse(now);
  return h("li", { "data-key": `outlook ${outlook.channel}` },
    h("div", { class: "line" }, level(outlook.kind), named && subject(outlook)),
    isDue && h("b", { class: "error" }, "Failure is possible now"),
    h("div", null, prose(outlook.text)),
  );
}

function alarmItem(alarm, named) {
  const { channel, name, acknowledged, shelved } = alarm;
  const which = `${name} on ${channel}`;
  const offer = (label, action) => actionButton(label, { ...action, channel, alarm: name }, `${label} ${which}`);
  const by = (action) => [`by ${action.author}`, action.comment && `: ${action.comment}`];
  return h("li", { "data-key": which, class: shelved && "void" },
    h("div", { class: "line" }, level(alarm.level), h("b", null, name), named && channel !== name && subject(alarm)),
    alarm.text && h("div", null, prose(alarm.text.replace(`${alarm.quantity} `, "$&was "))),
    acknowledged && h("div", { class: "quiet" }, "✓ Acknowledged ", moment(acknowledged.at), " ", by(acknowledged)),
    shelved && h("div", { class: "quiet" }, "Shelved until ", moment(shelved.end), " ", by(shelved)),
    h("div", { class: "line" },
      h("span", { class: "quiet grow" }, "since ", moment(alarm.since)),
      h("span", { class: "line" },
        !acknowledged && offer("Acknowledge", { kind: "acknowledge", event: alarm.raised, about: `It is at ${alarm.level}.` }),
        shelved ? offer("Unshelve", { kind: "unshelve" }) : offer("Shelve", { kind: "shelve" }),
      ),
    ),
  );
}

/** `extra` gives what else to show with an event. */
export function events(title, page, named, extra = () => null) {
  const item = (event) =>
    h("li", { "data-key": event.id, class: event.superseded && "void" },
      h("div", { class: "line" },
        h("b", null, event.title),
        h("span", { class: "grow" }, named && subject(event)),
        h("span", { class: "quiet" }, moment(event.time)),
      ),
      h("div", null, prose(event.text), event.superseded && " (superseded: the record no longer bears it out)"),
      extra(event),
    );
  return panel(title, list(page.items.map(item), "None."), pager("events", PAGE, page, ["Newer", "Older"]));
}
