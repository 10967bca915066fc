// Chooses the view by the address, keeps it up to date, and says so when it cannot.

import * as actions from "./actions.js";
import * as channel from "./channel.js";
import { get, Poller, Refusal } from "./daemon.js";
import { byId, h, preferences, show } from "./dom.js";
import { count, level, utc } from "./parts.js";
import * as site from "./site.js";
import * as timeline from "./timeline.js";

const PATIENCE = 8000;
const poller = new Poller(update, { longestPause: 3000 });
const refresh = () => poller.restart();
let view, title, status, siteScroll = 0;

function route() {
  const { channel: name, ...span } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const before = title;
  if (view === site) siteScroll = scrollY;
  [view, title] = name ? [channel, `${name} · Stillmark`] : [site, "Stillmark"];
  byId("site").hidden = view !== site;
  byId("channel").hidden = view !== channel;
  if (name) channel.open(name, span);
  else channel.close();
  if (title === before) return;
  if (before) byId(name ? "channel-title" : "site-title").focus({ preventScroll: true });
  scrollTo(0, name ? 0 : siteScroll);
  refresh();
}

async function update(signal) {
  try {
    const patient = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]);
    const latest = await get("page/status", {}, patient);
    await view.update(latest, patient);
    status = latest;
    showStatus();
  } catch (error) {
    if (!signal.aborted) showSilence(error);
  }
}

function showStatus() {
  const raised = Object.entries({ ...status.alarms, forecast: status.forecasts }).filter(([, n]) => n).reverse();
  const tally = raised.map(([name, number]) => level(name, `${count(number)} ${name}`));
  show(byId("tally"), tally.length ? tally : h("span", { class: "quiet" }, "No open alarms"));
  show(byId("pulse"), `Live, ${status.time.slice(11, 19)} UTC`);
  document.title = [...raised.map(([name, number]) => `${number} ${name}`), title].join(" · ");
  document.body.classList.remove("out-of-date");
  if (status.connected) return warn();
  warn("No readings can arrive.", `The daemon is not connected to the broker ${status.broker}: ${status.problem}`);
}

function showSilence(error) {
  const since = status ? `What you see is from ${utc(status.time)}, and new alarms will not show. ` : "";
  const cause = error instanceof Refusal ? `The daemon refuses this page: ${error.message}.` : "The daemon does not answer.";
  warn(cause, `${since}This page keeps trying.`);
  show(byId("pulse"), "Not live");
  document.title = `No answer · ${title}`;
  document.body.classList.add("out-of-date");
}

function warn(headline, detail) {
  byId("trouble").hidden = !headline;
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
site.setUp(refresh);
timeline.setUp();
actions.setUp(() => Date.parse(status.time), refresh);
addEventListener("hashchange", route);
// A browser slows the timers of a hidden tab.
document.addEventListener("visibilitychange", () => document.hidden || refresh());
route();
