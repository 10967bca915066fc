// Several channels on one chart, over time or against one of them.

import { choose, chosen, picked } from "./address.js";
import { get } from "./daemon.js";
import { byId, h, show } from "./dom.js";
import { choice, choiceRow, plural } from "./parts.js";
import * as timeline from "./timeline.js";

const QUANTITIES = ["estimate", "displacement", "rate"];
const shown = () => chosen().getAll("show");

export function setUp() {
  const form = byId("add-channel");
  const { channel } = form.elements;
  const suggest = async () => {
    const search = channel.value;
    const names = await get("page/names", { search, limit: 30 }).catch(() => []);
    if (search === channel.value) show(byId("names"), names.map((value) => h("option", { value })));
  };
  for (const change of ["focus", "input"]) channel.addEventListener(change, suggest);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    choose({ show: [...new Set([...shown(), channel.value.trim()])] });
    form.reset();
  });
}

export function open() {
  const { quantity, against } = picked("quantity", "against");
  const removal = (name) => {
    const changes = { show: shown().filter((other) => other !== name), against: against === name ? null : against };
    return choice([name, " ✕"], changes, false, `Remove ${name}`);
  };
  if (!shown().length) {
    show(byId("compared"), h("p", { class: "quiet" }, "Add channels to draw them on one chart, or one against another."));
    return timeline.close();
  }
  show(byId("compared"),
    choiceRow("Channels", shown().map(removal)),
    choiceRow("Quantity", QUANTITIES.map((each) => choice(each, { quantity: each }, each === (quantity ?? QUANTITIES[0])))),
    choiceRow("Against", choice("time", { against: null }, !against), shown().map((name) => choice(name, { against: name }, name === against))),
  );
  timeline.open(byId("comparison-plots"), {
    path: "page/comparison",
    choices: { show: shown(), quantity, against },
    caption: ({ series }) => plural(series.reduce((sum, { count }) => sum + count, 0), against ? "pair" : "reading"),
  });
}

export function update(status) {
  timeline.follow([status.readings, status.behind]);
}
