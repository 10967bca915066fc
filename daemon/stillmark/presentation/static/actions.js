// The dialog through which a person acts. Every action goes in the audit log with a name and a comment.

import { post, Refusal } from "./daemon.js";
import { byId, h, preferences, show } from "./dom.js";
import { breakable } from "./parts.js";

const HOUR = 3_600_000;
const SHELVES = { "1 hour": 1, "8 hours": 8, "1 day": 24, "1 week": 168, "30 days": 720 };

const field = (label, control) => h("label", null, h("span", null, label), control);
const timeField = (label, name, required = true) =>
  field(`${label} (UTC)`, h("input", { type: "datetime-local", step: 1, name, required }));
const spanFields = () => [timeField("From", "start"), timeField("To", "end")];

const KINDS = {
  acknowledge: {
    title: "Acknowledge",
    effect: "Says that you have seen the alarm. It stays open until it clears, and asks again if it gets worse.",
  },
  shelve: {
    title: "Shelve",
    effect: "Nobody is told of a raise for this long. What is still raised at the end is announced then.",
    fields: () => field("For", h("select", { name: "hours" },
      Object.entries(SHELVES).map(([label, value]) => h("option", { value }, label)))),
  },
  baseline: {
    title: "Set baseline",
    effect: "Displacement counts from here on. With no time, from the latest reading; with no value, from the estimate then.",
    fields: ({ unit }) => [
      timeField("Time, optional", "start", false),
      field(`Value, optional${unit && ` (${unit})`}`, h("input", { type: "number", step: "any", name: "value" })),
    ],
  },
  maintenance: {
    title: "Mark maintenance",
    effect: "Says that this was work on the sensor, and no movement. It is taken out of the displacement; the readings stay.",
    fields: ({ event, choices }) => !event && [
      field("What", h("select", { name: "event" },
        choices.map(({ id, text }) => h("option", { value: id }, `Jump of ${text}`)),
        h("option", { value: "" }, "A span of time"),
      )),
      h("fieldset", { name: "span" }, spanFields()),
    ],
  },
  exclude: {
    title: "Exclude readings",
    effect: "The channel is tracked again without these readings. They stay in the store.",
    fields: spanFields,
  },
  retire: { title: "Retire", effect: "The channel goes to the end of the list, and its alarms are no longer announced." },
  undo: { title: "Undo", effect: "Reverses the action. Both stay in the audit log." },
};

/** `now` gives the daemon's time, and `done` is called after each action. */
export function setUp(now, done) {
  document.addEventListener("click", (event) => {
    const button = event.target.closest("[data-action]");
    if (button) ask(JSON.parse(button.dataset.action), now, done);
  });
}

function ask(action, now, done) {
  const dialog = byId("action");
  const { title, effect, fields } = KINDS[action.kind];
  const { author } = preferences;
  const form = h("form", null,
    h("h2", { id: "action-title" }, title),
    h("p", { class: "name" }, breakable(action.channel), action.alarm && `, alarm ${action.alarm}`),
    action.about && h("p", null, action.about),
    h("p", { class: "quiet" }, effect),
    fields?.(action),
    field("Your name", h("input", { name: "author", required: true, pattern: ".*\\S.*", maxlength: 200, value: author })),
    field("Comment", h("input", { name: "comment", maxlength: 2000, autocomplete: "off" })),
    h("p", { class: "error", role: "alert" }),
    h("div", { class: "line" },
      h("button", { class: "primary", name: "send" }, title),
      h("button", { type: "button", name: "cancel" }, "Cancel"),
    ),
  );
  const { cancel, send, span, event: choice } = form.elements;
  const offerSpan = () => span && (span.hidden = span.disabled = choice.value !== "");
  offerSpan();
  form.addEventListener("change", offerSpan);
  cancel.addEventListener("click", () => dialog.close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    send.disabled = true;
    try {
      const taken = await post("api/actions", request(action, form, now()));
      preferences.author = taken.author;
      dialog.close();
      announce(`${title}: recorded as action ${taken.id}.`);
      done();
    } catch (error) {
      const silence = "The daemon did not answer. Look at the channel's actions before you try again.";
      show(form.querySelector(".error"), error instanceof Refusal ? error.message : silence);
      send.disabled = false;
    }
  });
  dialog.replaceChildren(form);
  dialog.showModal();
}

function request({ kind, channel, alarm, event, action }, form, now) {
  const { hours, ...typed } = Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));
  if (hours) typed.end = new Date(now + hours * HOUR).toISOString();
  if (typed.value) typed.value = Number(typed.value);
  return { kind, channel, alarm, event, action, ...typed };
}

function announce(text) {
  const note = h("p", null, text);
  byId("done").replaceChildren(note);
  setTimeout(() => note.remove(), 5000);
}
