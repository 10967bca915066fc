"""The journalled series against a plain dictionary."""

import random

import numpy as np
import pytest

from stillmark.readings import READING
from stillmark.store import series
from stillmark.store.store import Store


@pytest.mark.parametrize("seed", range(8))
def test_it_holds_what_a_dictionary_would(tmp_path, monkeypatch, seed):
    for name, size in {"SMALL_CHUNK": 3, "FULL_TAIL": 8, "LARGEST_CHUNK": 12, "JOURNAL_ROWS": 20}.items():
        monkeypatch.setattr(series, name, size)
    rng, model = random.Random(seed), {channel: {} for channel in range(4)}
    for _ in range(6):
        with Store.writing(tmp_path, durable=False) as store, store.transaction():
            store.add_channels([str(channel) for channel in model][len(store.channels) :])
            for _ in range(60):
                change(store.readings, model, rng)
                compare(store.readings, model, rng)
        with Store.reading(tmp_path) as store:
            compare(store.readings, model, rng)


def change(stored, model, rng):
    if rng.random() < 0.1:
        channel, start = rng.randrange(4), rng.randrange(3000)
        end = start + rng.choice([50, 9999])
        stored.delete(channel, start, end)
        model[channel] = {time: value for time, value in model[channel].items() if not start <= time <= end}
    rows = []
    for channel in sorted(rng.sample(range(4), rng.randint(1, 4))):
        first = rng.choice([rng.randrange(3000), max(model[channel], default=0)])
        times = set(rng.sample(range(first, first + 60), rng.choice([1, 1, 2, 30]))) - set(model[channel])
        rows += [(channel, time, model[channel].setdefault(time, rng.random()), 0) for time in sorted(times)]
    stored.append(np.array(rows, READING))
    stored.tidy()


def compare(stored, model, rng):
    for channel, values in model.items():
        start, limit = rng.randrange(3000), rng.randint(1, 40)
        expected = sorted(values.items())

        def pairs(rows):
            return rows[["time", "value"]].tolist()

        assert [pair for rows in stored.blocks(channel, size=50) for pair in pairs(rows)] == expected
        assert (
            pairs(stored.read(channel, start, start + 900, limit))
            == [p for p in expected if 0 <= p[0] - start <= 900][:limit]
        )
        assert (
            pairs(stored.read_back(channel, start, limit))
            == [pair for pair in expected if pair[0] <= start][-limit:]
        )
        assert stored.counts()[channel] == len(expected)
        assert pairs(stored.latest[channel : channel + 1]) == expected[-1:] or not expected


def test_the_journal_stays_bounded_when_one_channel_falls_silent(tmp_path, monkeypatch):
    monkeypatch.setattr(series, "JOURNAL_ROWS", 100)
    with Store.writing(tmp_path, durable=False) as store, store.transaction():
        store.add_channels(["silent", "busy"])
        for time in range(2000):
            store.readings.append(np.array([(time > 0, time, 0, 0)], READING))
            store.readings.tidy()
        assert store.db.execute("SELECT count(*) FROM journal").fetchone()[0] <= 101


def test_old_checkpoints_thin_out(tmp_path):
    with Store.writing(tmp_path, durable=False) as store, store.transaction():
        for time in range(1, 1001):
            store.checkpoints.save(0, time, np.array([time], float))
        kept = [time for (time,) in store.db.execute("SELECT time FROM checkpoints")]
        assert len(kept) <= 11
        for time in range(500, 1000):
            assert time - max((k for k in kept if k <= time), default=0) <= 4 * (1000 - time)
