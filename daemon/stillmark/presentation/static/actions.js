// The dialog through which a person acts. Every action goes in the audit log with a name and a comment.

import { fromWallTime, wallTime, zone } from "./clock.js";
import { post, Refusal } from "./daemon.js";
import { byId, h, preferences, show } from "./dom.js";
import { breakable } from "./parts.js";

const HOUR = 3_600_000;
const NEEDS_CONFIRMING = 409;
const SHELVES = { "1 hour": 1, "8 hours": 8, "1 day": 24, "1 week": 168, "30 days": 720 };

const field = (label, control) => h("label", null, h("span", null, label), control);
const timeField = (label, name, required = true) =>
  field(`${label} (${zone})`, h("input", { type: "datetime-local", step: 1, name, required }));
const valueField = (label, required = true) => field(label, h("input", { type: "number", step: "any", name: "value", required }));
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
  unshelve: { title: "Unshelve", effect: "Ends the shelf of this alarm. If it is still raised, that is announced now." },
  baseline: {
    title: "Set baseline",
    effect: "Displacement counts from here on. With no time, from the latest reading; with no value, from the estimate then.",
    fields: ({ unit }) => [
      timeField("Time, optional", "start", false),
      valueField(`Value, optional${unit && ` (${unit})`}`, false),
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
  enter: {
    title: "Enter reading",
    effect: "Adds a reading as if a station had sent it. It is held against the limits at once.",
    fields: () => [timeField("Time, if not now", "start", false), valueField("Value, as the instrument gave it")],
  },
  correct: {
    title: "Correct reading",
    effect: "Replaces a reading's value, and tracks the channel again from there. The old value stays in the audit log.",
    fields: ({ readings }) => [
      field("Reading", h("select", { name: "reading" },
        readings.map(({ time, value }) => h("option", { value: time }, `${wallTime(time).slice(0, 19).replace("T", " ")}: ${value}`)))),
      h("p", { class: "quiet" }, "These are the last of the chart's span. Zoom the chart to reach earlier ones."),
      valueField("New value, as the instrument gave it"),
    ],
  },
  retire: { title: "Retire", effect: "The channel goes to the end of the list, and its alarms are no longer announced." },
  undo: { title: "Undo", effect: "Reverses the action. Both stay in the audit log." },
};

/** `status` gives the daemon's latest, and `done` is called after each action. */
export function setUp(status, done) {
  document.addEventListener("click", (event) => {
    const button = event.target.closest("[data-action]");
    if (button) ask(JSON.parse(button.dataset.action), status, done);
  });
}

function ask(action, status, done) {
  const dialog = byId("action");
  const { title, effect, fields } = KINDS[action.kind];
  const { author } = preferences;
  const signer = status().user.name;
  const form = h("form", null,
    h("h2", { id: "action-title" }, title),
    h("p", { class: "name" }, breakable(action.channel), action.alarm && `, alarm ${action.alarm}`),
    action.about && h("p", null, action.about),
    h("p", { class: "quiet" }, effect),
    fields?.(action),
    signer ? h("p", { class: "quiet" }, `Recorded in the name of ${signer}.`) : field("Your name", h("input", { name: "author", required: true, pattern: ".*\\S.*", maxlength: 200, value: author })),
    field("Comment", h("input", { name: "comment", maxlength: 2000, autocomplete: "off" })),
    h("p", { class: "error", role: "alert" }),
    h("label", { class: "confirm", hidden: true }, h("input", { type: "checkbox", name: "confirm" }), "Yes, I mean it"),
    h("div", { class: "line" },
      h("button", { class: "primary", name: "send" }, title),
      h("button", { type: "button", name: "cancel" }, "Cancel"),
    ),
  );
  const { cancel, send, span, confirm, event: choice } = form.elements;
  const offerConfirmation = (isAsked) => ([confirm.parentElement.hidden, confirm.checked] = [!isAsked, false]);
  const offerSpan = () => span && (span.hidden = span.disabled = choice.value !== "");
  offerSpan();
  form.addEventListener("change", offerSpan);
  // What was confirmed is what had been typed then.
  form.addEventListener("input", ({ target }) => target === confirm || offerConfirmation(false));
  cancel.addEventListener("click", () => dialog.close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    send.disabled = true;
    try {
      const taken = await post("api/actions", request(action, form, Date.parse(status().time)));
      preferences.author = taken.author;
      dialog.close();
      announce(`${title}: recorded as action ${taken.id}.`);
      done();
    } catch (error) {
      const silence = "The daemon did not answer. Look at the channel's actions before you try again.";
      show(form.querySelector(".error"), error instanceof Refusal ? error.message : silence);
      offerConfirmation(error.status === NEEDS_CONFIRMING);
      send.disabled = false;
    }
  });
  dialog.replaceChildren(form);
  dialog.showModal();
}

function request({ kind, channel, alarm, event, action }, form, now) {
  const { hours, reading, confirm, ...typed } = Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));
  for (const key of ["start", "end"]) if (typed[key]) typed[key] = new Date(fromWallTime(typed[key])).toISOString();
  if (hours) typed.end = new Date(now + hours * HOUR).toISOString();
  if (reading) typed.start = reading;
  if (typed.value) typed.value = Number(typed.value);
  return { kind, channel, alarm, event, action, confirm: Boolean(confirm), ...typed };
}

function announce(text) {
  const note = h("p", null, text);
  byId("done").replaceChildren(note);
  setTimeout(() => note.remove(), 5000);
}
