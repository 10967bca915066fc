// Chooses the view by the address, keeps it up to date, and says so when it cannot.

import * as actions from "./actions.js";
import { chosen, hash, picked } from "./address.js";
import * as channel from "./channel.js";
import { setZone, wallTime, zone } from "./clock.js";
import * as comparison from "./comparison.js";
import { get, Poller, Refusal } from "./daemon.js";
import { byId, h, preferences, show } from "./dom.js";
import { count, level, moment, plural, stateName } from "./parts.js";
import * as profiles from "./profiles.js";
import * as site from "./site.js";
import * as stations from "./stations.js";
import * as timeline from "./timeline.js";

const PATIENCE = 8000;
/** Each has a `main` element of its name, and `setUp`, `update` and perhaps `open`. */
const VIEWS = { site, channel, comparison, profiles, stations };
const TABS = { "": "Channels", plan: "Plan", profiles: "Profiles", comparison: "Compare", stations: "Stations" };
const poller = new Poller(update, { longestPause: 3000 });
const refresh = () => poller.restart();
let view, title, status, siteScroll = 0;

function route() {
  const { channel: name, view: tab } = picked("channel", "view");
  const [before, wasSite] = [title, view === site];
  const id = name ? "channel" : Object.hasOwn(VIEWS, tab) && tab !== "channel" ? tab : "site";
  const subject = name ?? (tab && TABS[tab]);
  [view, title] = [VIEWS[id], subject ? `${subject} · Stillmark` : "Stillmark"];
  if (wasSite) siteScroll = scrollY;
  for (const key of Object.keys(VIEWS)) byId(key).hidden = key !== id;
  if (title !== before) timeline.close();
  view.open?.();
  refresh();
  if (title === before) return;
  if (before) byId(id).querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, view === site && !wasSite ? siteScroll : 0);
}

async function update(signal) {
  try {
    const patient = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]);
    const latest = await get("page/status", {}, patient);
    setZone(latest.zone);
    await view.update(latest, patient);
    status = latest;
    showStatus();
  } catch (error) {
    if (!signal.aborted) showSilence(error);
  }
}

function showStatus() {
  const { tally, connected, starting, broker, problem, time } = status;
  const counted = ([state, number]) => (state === "silent" ? plural(number, stateName(state)) : `${count(number)} ${stateName(state)}`);
  const entry = (pair) => h("a", { href: hash({ level: pair[0] }) }, level(pair[0], counted(pair)));
  const health = connected ? "Live" : starting ? "Starting" : "No broker";
  document.body.classList.toggle("viewer", status.user.role === "viewer");
  showTabs();
  show(byId("tally"), tally.length ? tally.map(entry) : h("span", { class: "quiet" }, "No open alarms"));
  show(byId("pulse"), `${health}, ${wallTime(time).slice(11, 19)} ${zone}`);
  document.title = [...(connected ? [] : [health]), ...tally.map(counted), title].join(" · ");
  document.body.classList.remove("out-of-date");
  if (connected) warn();
  else if (starting) warn("Starting.", "Stillmark is compiling, which is slow only the first time. Readings follow.", "calm");
  else warn("No readings can arrive.", `The daemon is not connected to the broker ${broker}: ${problem}`);
}

function showTabs() {
  const current = chosen().has("channel") ? null : (chosen().get("view") ?? "");
  const filters = view === site ? site.filters() : {};
  const tab = ([key, label]) => {
    const href = hash({ view: key, ...(key in VIEWS ? {} : filters) });
    return h("a", { href, "data-key": label, "aria-current": key === current && "page" }, label);
  };
  show(byId("views"), Object.entries(TABS).filter(([key]) => key !== "profiles" || status.lines.length).map(tab));
}

function showSilence(error) {
  const since = status && ["What you see is from ", moment(status.time), ", and new alarms will not show. "];
  const cause = error instanceof Refusal ? `The daemon refuses this page: ${error.message}.` : "The daemon does not answer.";
  warn(cause, [since, "This page keeps trying."]);
  show(byId("pulse"), "Not live");
  document.title = `No answer · ${title}`;
  document.body.classList.add("out-of-date");
}

function warn(headline, detail, look = "") {
  Object.assign(byId("trouble"), { hidden: !headline, className: look });
  show(byId("trouble"), h("b", null, headline), " ", detail);
}

function setUpTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const system = () => (dark.matches ? "dark" : "light");
  const other = () => (document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  const apply = () => {
    document.documentElement.dataset.theme = preferences.theme ?? system();
    show(byId("theme"), other() === "dark" ? "Dark" : "Light");
    timeline.redraw();
    if (view) refresh();
  };
  byId("theme").addEventListener("click", () => {
    if (other() === system()) delete preferences.theme;
    else preferences.theme = other();
    apply();
  });
  dark.addEventListener("change", apply);
  apply();
}

setUpTheme();
for (const part of [...Object.values(VIEWS), timeline]) part.setUp?.();
actions.setUp(() => status, refresh);
addEventListener("hashchange", route);
// A browser slows the timers of a hidden tab.
document.addEventListener("visibilitychange", () => document.hidden || refresh());
route();
