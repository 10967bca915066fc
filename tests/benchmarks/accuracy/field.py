"""Scores default settings on a real landslide and real rock cracks.

surges    A landslide's surges of 10 mm a day and 150 mm or more, found in hindsight, against a rate alarm at
          10 mm a day. The peer is two daily moves of 10 mm in a row. An alarm is false if no day within five
          moved 5 mm. "Hidden" is the share of fast days flagged as blunders.
cracks    Gauges that breathe with the sun. A rate alarm at three times the greatest change of the daily mean
          must stay quiet, and must then find an added creep of twice its limit.
"""

import csv
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tests.benchmarks.accuracy.replay import replay, seconds

DAY = 86400


@dataclass
class Surges:
    found: int
    of: int
    mean_delay: float
    peer_delay: float
    false: int
    hidden: float


@dataclass
class Cracks:
    events_a_year: float
    false_alarms: int
    days_to_find_creep: float


def read(path):
    rows = defaultdict(list)
    with path.open() as file:
        for row in csv.DictReader(file):
            rows[row["channel"]].append((seconds(row["time"]), float(row["value"])))
    return {channel: tuple(np.array(pairs).T) for channel, pairs in rows.items()}


def rate_rule(match, limit):
    return f'[[alarms]]\nname = "speed"\nmatch = "{match}"\nquantity = "rate"\nwarning = {float(limit)!r}\n'


def standing(alarms, times):
    raised = np.zeros(len(times), bool)
    for time, name, level in alarms:
        if name == "speed":
            raised[np.searchsorted(times, time) :] = level != "normal"
    return raised


def surges(channels):
    results, delays, peer_delays, false, flagged = replay(channels, rate_rule("#", 10)), [], [], 0, []
    for channel, (t, y) in channels.items():
        result, moves = results[channel], np.diff(y, prepend=y[0]) / np.diff(t, prepend=t[0] - DAY) * DAY
        speed = (np.interp(t + 2 * DAY, t, y) - np.interp(t - 2 * DAY, t, y)) / 4
        fast = np.flatnonzero((speed >= 10) & (moves > 0) & (np.roll(moves, -1) > 0))
        raised, peer = standing(result.alarms, t), (moves >= 10) & (np.roll(moves, 1) >= 10)
        for days in np.split(fast, np.flatnonzero(np.diff(t[fast]) > 45 * DAY) + 1):
            if len(days) and y[days[-1]] - y[days[0]] >= 150 and days[0] > 40:
                during = (t >= t[days[0]]) & (t <= t[days[-1]] + 2 * DAY)
                for alarm, into in ((raised, delays), (peer, peer_delays)):
                    into.append((np.min(t[during & alarm], initial=np.inf) - t[days[0]]) / DAY)
                flagged += list(result.weight[days] < 0.5)
        for i in np.flatnonzero(np.diff(raised.astype(int), prepend=0) > 0):
            false += np.abs(moves[np.abs(t - t[i]) <= 5 * DAY]).max() < 5
    found = np.array(delays)[np.isfinite(delays)]
    delay, peer_delay = float(found.mean()), float(np.mean(peer_delays))
    return Surges(len(found), len(delays), delay, peer_delay, int(false), float(np.mean(flagged)))


def cracks(channels):
    gauges, records, config = {c: s for c, s in channels.items() if not c.startswith("temp")}, {}, ""
    for name, (t, y) in gauges.items():
        day = ((t - t[0]) // DAY).astype(int)
        means = (np.bincount(day, y) / np.bincount(day))[:-1]
        limit = 3 * np.abs(np.diff(means)).max()
        config += rate_rule(f"{name}/+", limit)
        records[f"{name}/calm"] = (t, y)
        for start in (30, 40, 50, 60, 70):
            records[f"{name}/{start}"] = (
                t,
                y + 2 * limit * np.maximum((t - t[0]) / DAY - start - start / 37, 0),
            )
    results, events, false, years, delays = replay(records, config), 0, 0, 0.0, []
    for name, (t, _) in records.items():
        raised, start = standing(results[name].alarms, t), name.split("/")[1]
        if start == "calm":
            kinds = ("jump", "jump_suspected", "rate_change", "noise_change")
            events += sum(event["kind"] in kinds for event in results[name].events)
            false += int((np.diff(raised.astype(int), prepend=0) > 0).sum())
            years += (t[-1] - t[0]) / DAY / 365.25
        else:
            since = (t - t[0]) / DAY - int(start) - int(start) / 37
            delays.append(np.min(since[raised & (since > 0)], initial=np.inf))
    return Cracks(float(events / years), false, float(np.max(delays)))


def report(folder):
    for score in (surges, cracks):
        figures = vars(score(read(folder / f"{score.__name__}.csv")))
        print(f"{score.__name__:9}", ", ".join(f"{key} {value:.3g}" for key, value in figures.items()))
