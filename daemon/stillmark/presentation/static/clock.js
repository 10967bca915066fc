// Times as the site's people read them. A time is in milliseconds since 1970, or is ISO 8601 text.

const WEEK = 7 * 86_400_000;
let offsetNames, offsetsByWeek;

export let zone;

export function setZone(name) {
  if (name === zone) return;
  offsetNames = new Intl.DateTimeFormat("en", { timeZone: name, timeZoneName: "longOffset" });
  [zone, offsetsByWeek] = [name, new Map()];
}

/** What a clock on the site shows, as in 2027-01-02T11:00:00.000. */
export function wallTime(time) {
  const instant = Number(new Date(time));
  return new Date(instant + offset(instant)).toISOString().slice(0, -1);
}

/** The reverse. Where the clocks go back and show it twice, it is one of the two. */
export function fromWallTime(text) {
  const shown = Date.parse(text.includes(":") ? `${text.replace(" ", "T")}Z` : text.replace(/ (\d\d)$/, "T$1:00Z"));
  return shown - offset(shown - offset(shown));
}

export const toTheMinute = (time) => wallTime(time).slice(0, 16).replace("T", " ");

/** Asking the browser is slow, and in most weeks the answer does not change. */
function offset(time) {
  const week = Math.floor(time / WEEK);
  return offsetAtStartOf(week) === offsetAtStartOf(week + 1) ? offsetAtStartOf(week) : askedOffset(time);
}

function offsetAtStartOf(week) {
  if (!offsetsByWeek.has(week)) offsetsByWeek.set(week, askedOffset(week * WEEK));
  return offsetsByWeek.get(week);
}

function askedOffset(time) {
  const [, sign, hours = 0, minutes = 0] = offsetNames.format(time).match(/GMT(?:(.)(\d+):(\d+))?/);
  return (sign === "+" ? 60_000 : -60_000) * (60 * hours + Number(minutes));
}

setZone(document.documentElement.dataset.zone ?? "UTC");
