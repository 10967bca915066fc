"""Channels run through their real stages, with a history kept in memory."""

import numpy as np

from stillmark.arrays import joined
from stillmark.config.channels import ChannelSettings
from stillmark.engine.profile import Profile, Recipe
from stillmark.engine.records import ESTIMATE
from stillmark.readings import READING
from stillmark.times import BEGINNING, DAY, END

START = 18_000 * DAY
HOUR = DAY // 24


def every(interval, count):
    return START + np.arange(count) * interval


class Site:
    def __init__(self):
        self.rows, self.said, self.profiles = {}, [], {}

    def estimates(self, channel, start, end):
        rows = self.rows.get(channel, np.empty(0, ESTIMATE))
        return rows[np.searchsorted(rows["time"], start) : np.searchsorted(rows["time"], end, side="right")]

    def events(self, channel, kind, start=-np.inf, end=np.inf):
        kind = getattr(kind, "kind", kind)
        return [e for e in self.said if (e.channel, e.kind) == (channel, kind) and start <= e.time <= end]

    def feed(self, channel, times, values, splits=(), **settings):
        """Append readings, cut into batches at `splits`. NaN is no reading. Returns all the channel's rows."""
        if channel not in self.profiles:
            profile = self.profiles[channel] = Profile(Recipe(ChannelSettings(**settings)))
            profile.restore(profile.new_slot(), None)
        readings = np.zeros(len(times), READING)
        readings["time"], readings["value"], readings["sigma"] = times, values, np.nan
        for batch in np.split(readings[~np.isnan(readings["value"])], splits):
            run = self.profiles[channel].run(batch, np.zeros(len(batch), np.int64), [channel], self)
            self.rows[channel] = joined([self.estimates(channel, BEGINNING, END), run.rows], ESTIMATE)
            self.said += run.events
        return self.rows[channel]

    def derive(self, derivation, horizons=()):
        """Offer the inputs up to each horizon in turn, and then all of them. Returns readings and events."""
        state, after, readings, events = derivation.initial.copy(), BEGINNING, [], []
        for horizon in (*horizons, END):
            series = {name: self.estimates(name, after + 1, horizon) for name in derivation.inputs}
            made = derivation.derive(state, series, self, after, horizon)
            assert all(after < reading[1] <= made.cursor for reading in made.readings)
            readings, events, after = readings + made.readings, events + made.events, made.cursor
        return sorted(readings), events

    def peek(self, channel, time, value):
        """The row that a reading would get. The channel is left as it was."""
        profile = self.profiles[channel]
        saved = profile.save(0)
        run = profile.run(
            np.array([(0, time, value, np.nan)], READING), np.zeros(1, np.int64), [channel], self
        )
        profile.restore(0, saved)
        return run.rows[0]
