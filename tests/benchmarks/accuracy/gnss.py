"""Jumps in real daily GNSS positions, against a catalogue of steps.

A station's jumps within three days of each other are one event. Recall counts the steps marked clear. An
event on no listed date counts as false, though the catalogue is incomplete.
"""

import csv
from datetime import datetime
from functools import partial

import numpy as np

from stillmark import Tracker
from tests.benchmarks.accuracy.baselines import rolling_median

DAY, NEAR, UNIX_MJD = 86_400, 3, 40_587


def day_of(date):
    return datetime.fromisoformat(f"{date}T00:00Z").timestamp() / DAY


def read_csv(path, components):
    """Days since 1970, and a row for each component."""
    days = {
        day_of(row[0]): row[1 : 1 + components]
        for row in list(csv.reader(path.read_text().splitlines()))[1:]
        if row
    }
    return np.array(sorted(days)), np.array([days[day] for day in sorted(days)], float).T


def main_stations(folder):
    japan = {path.name[:4]: read_csv(path, 3) for path in sorted(folder.glob("japan/*.csv"))}
    return japan | {path.name[9:13]: read_csv(path, 2) for path in sorted(folder.glob("pbo/*.csv"))}


def other_stations(folder):
    """Of other analysis centres, and mostly with heights."""
    tables = {
        path.name[:4]: np.loadtxt(path, usecols=(3, 6, 7, 8))
        for path in sorted(folder.glob("ngl/*.tenv.txt"))
    }
    tables["CRAL"] = np.loadtxt(folder / "spotgins/SPOTGINS_CRAL00FRA.enu", usecols=(0, 1, 2, 3))
    stations = {name: (np.floor(table[:, 0]) - UNIX_MJD, table[:, 1:].T) for name, table in tables.items()}
    years, east = np.loadtxt(folder / "spotgins/SPOTGINS_CONZ00CHL.enu_East.sari", usecols=(0, 1)).T
    days, first = np.unique(np.floor(day_of("2000-01-01") + (years - 2000) * 365.25), return_index=True)
    return stations | {"CONZ": (days, east[None, first])}


def ours(days, values, **options):
    events = Tracker(**options).update_many((days + 0.5) * DAY, values).events
    return [(e.onset.timestamp() // DAY, e.time.timestamp() // DAY) for e in events if e.kind == "jump"]


def two_medians(days, values, threshold, width=10):
    """The largest shift of each run above the threshold, in units of the whole record's scatter of shifts."""
    medians = rolling_median(values, width)
    shifts = medians[width:] - medians[:-width]
    shifts = np.abs(shifts - np.median(shifts))
    above = np.flatnonzero(shifts > threshold * 1.4826 * np.median(shifts))
    runs = np.split(above, np.flatnonzero(np.diff(above) > width) + 1)
    peaks = [run[shifts[run].argmax()] for run in runs if len(run)]
    return [(days[peak + 1], days[peak + width]) for peak in peaks]


def detector(detect, days, values, threshold):
    """A peer is given the record less its trend, and in units of its noise; both are known only in hindsight."""
    changes = np.diff(values)
    trend = np.median((values[365:] - values[:-365]) / (days[365:] - days[:-365]))
    scaled = (values - trend * (days - days[0])) / (1.4826 * np.median(np.abs(changes)) / np.sqrt(2))
    return [(days[min(onset, at)], days[at]) for onset, at in detect(scaled, threshold)]


def tally(name, station, listed, find):
    """The clear steps found, the clear steps, the unlisted events, and each jump's days from onset to report."""
    days, components = station
    jumps = [jump for values in components for jump in find(days, values)]
    onsets = np.sort([onset for onset, _ in jumps])
    steps = {
        day_of(step["date"]): "visibility=clear" in step["source"]
        for step in listed
        if step["station"] == name
    }
    found = sum(must and (np.abs(onsets - day) <= NEAR).any() for day, must in steps.items())
    events = onsets[np.diff(onsets, prepend=-np.inf) > NEAR]
    unlisted = sum(all(abs(event - day) > NEAR for day in steps) for event in events)
    return found, sum(steps.values()), unlisted, [at - onset for onset, at in jumps]


def score(stations, listed, find):
    """Recall, unlisted events in a station-decade, F1, and the median days from onset to report."""
    tallies = [tally(name, station, listed, find) for name, station in stations.items()]
    found, clear, unlisted = np.sum([counts[:3] for counts in tallies], axis=0)
    decades = sum(len(days) for days, _ in stations.values()) / 3652.5
    delay = np.median([delay for *_, delays in tallies for delay in delays] or [np.nan])
    return found / clear, unlisted / decades, 2 * found / (found + clear + unlisted), delay


def catalogue(folder):
    return list(csv.DictReader((folder / "steps.csv").read_text().splitlines()))


def report(folder):
    from tests.benchmarks.accuracy import peers  # only the benchmark needs those libraries

    stations, listed = main_stations(folder), catalogue(folder)

    def best(find, thresholds):
        return max(
            (score(stations, listed, partial(find, threshold=t)) for t in thresholds), key=lambda s: s[2]
        )

    rows = {"Stillmark": score(stations, listed, ours)}
    for rare in (1e3, 1e12):
        rows[f"`readings_per_false_jump = {rare:.0e}`"] = score(
            stations, listed, partial(ours, readings_per_false_jump=rare)
        )
    rows["Two running medians"] = best(two_medians, (5, 6, 7, 8, 10))
    rows["river's Page-Hinkley"] = best(partial(detector, peers.page_hinkley), (50, 150, 500))
    rows["FOCuS"] = best(partial(detector, peers.focus), (200, 1000, 4000))
    rows["Stillmark, on four other stations"] = score(other_stations(folder), listed, ours)
    print(f"| {len(stations)} stations | Recall | Unlisted, a station-decade | F1 | Median delay, days |")
    print(f"|---|{'---:|' * 4}")
    for name, (recall, unlisted, f1, delay) in rows.items():
        print(f"| {name} | {recall:.2f} | {unlisted:.1f} | {f1:.2f} | {delay:.0f} |")
