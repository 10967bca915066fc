// The technician's view: what the stations sent that gave no reading, and the daemon's health.

import { bindSearch, hashWith, picked } from "./address.js";
import { get } from "./daemon.js";
import { byId, h, show } from "./dom.js";
import { PAGE } from "./lists.js";
import * as part from "./parts.js";

export function setUp() {
  bindSearch(byId("reject-search"), { offset: null });
}

export async function update(status, signal) {
  const [rejects, refused] = await Promise.all([
    get("page/rejects", picked("search", "offset", "source", "reason"), signal),
    get("api/undelivered", { limit: PAGE }, signal),
  ]);
  const none = picked("search").search ? "None has these words in its topic or its reason." : "None.";
  show(byId("rejects"), part.list(rejects.items.map((group) => item(group, status.time)), none), part.pager("offset", PAGE, rejects));
  show(byId("health"),
    part.panel("Daemon", health(status)),
    refused.length > 0 && part.panel("Events that a receiver refused", part.list(refused.map(refusedItem))),
  );
}

function refusedItem({ to, at, cause, event }) {
  return h("li", null,
    h("div", { class: "line" }, h("b", { class: "grow" }, to), h("span", { class: "quiet" }, part.moment(at))),
    h("div", null, `${part.words(event.kind)} on ${event.channel}: ${cause}`),
  );
}

function item({ source, reason, rejects, first, last, detail, payload: [before, fault, after], size, kept, open, is_cut: isCut }, now) {
  const toggle = hashWith(open ? { source: null, reason: null } : { source, reason });
  return h("li", { "data-key": `${source} ${reason}` },
    h("div", { class: "line" },
      h("b", { class: "name" }, part.breakable(source)),
      h("span", { class: "grow" }, part.words(reason)),
      h("span", { class: "quiet" }, rejects > 1 && [`${part.count(rejects)} times since `, part.moment(first), ", last "], part.age(last, now)),
    ),
    h("div", null, detail),
    size > 0 && [
      h("pre", { class: "payload" }, before, fault && h("mark", null, fault), after),
      isCut && h("div", { class: "quiet" },
        h("a", { href: toggle }, open ? "Show less" : `Show the whole payload, ${part.plural(size, "byte")}`),
        open && kept < size && `. The first ${part.count(kept)} of ${part.count(size)} bytes are kept.`,
      ),
    ],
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
    ["Catching up", status.behind > 0 && `${part.count(status.behind)} of ${part.plural(status.channels, "channel")}`],
  ]);
}
