"""Every store that a release has written opens whole. Those in `released` are never made again.

To add one for a new format: `python -m tests.store.test_released`
"""

import shutil
import tempfile
from pathlib import Path

import pytest

from stillmark.engine.events import Jump
from stillmark.errors import InputError
from stillmark.pipeline.announcing.records import unpack
from stillmark.readings import Message
from stillmark.store.database import FILE_NAME, FORMAT_VERSION, back_up, writing
from stillmark.store.outbox import ESTIMATES
from stillmark.store.store import Store
from stillmark.times import END, SECOND
from tests.pipeline.bench import NOW, START, Bench, at, series

RELEASED = Path(__file__).parent / "released"
CONFIG = '[[alarms]]\nname = "high"\nmatch = "dam/crest"\nwarning = 25\n'
READINGS = series("dam/crest", [20 + 10 * (i >= 200) + (i * 37 % 11 - 5) / 50 for i in range(300)])


def write_store(folder):
    bench = Bench(folder, CONFIG)
    bench.wait(1)
    bench.send(READINGS[:280])
    bench.send([*READINGS[280:], ("dam/crest", NOW + 10**7, 1.0)], size=7)
    bench.act("acknowledge", channel="dam/crest", comment="seen")
    bench.act("baseline", channel="dam/crest", start=at(290), value=29.0)
    with bench.store.transaction():  # this one's estimate is left in the outbox
        bench.monitor.receive([Message("sensors/dam/air", b"4.5", START * SECOND)], bench.now)
        bench.monitor.finish()
    bench.close()
    back_up(folder / "data", RELEASED / str(FORMAT_VERSION))


def test_every_earlier_format_is_among_them():
    assert all((RELEASED / str(version) / FILE_NAME).exists() for version in range(1, FORMAT_VERSION))


@pytest.mark.parametrize("released", sorted(RELEASED.glob("*")), ids=lambda path: path.name)
def test_it_can_be_read_and_is_left_as_it_is(released, tmp_path):
    shutil.copytree(released, tmp_path / "data")
    with Store.reading(tmp_path / "data") as store:
        estimates = store.estimates.read(store.channels.ids["dam/crest"])
        assert estimates["value"].tolist() == [value for *_, value in READINGS]
        assert (
            estimates["estimate"][-1] == store.estimates.latest["estimate"][0] == pytest.approx(30, abs=0.1)
        )
    assert (tmp_path / "data" / FILE_NAME).read_bytes() == (released / FILE_NAME).read_bytes()


@pytest.mark.parametrize("released", sorted(RELEASED.glob("*")), ids=lambda path: path.name)
def test_it_opens_whole_and_carries_on(released, tmp_path):
    shutil.copytree(released, tmp_path / "data")
    with Store.writing(tmp_path / "data") as store:
        stored = store.readings.read(store.channels.ids["dam/crest"])[["time", "value"]].tolist()
        assert stored == [(time * SECOND, value) for _, time, value in READINGS]
        assert [jump.fields["onset"] for jump in store.events.sent("dam/crest", Jump, 0)] == [at(200)]
        assert [reject["reason"] for reject in store.rejects.listing(9)] == ["future"]
        assert store.db.execute("SELECT channel, value FROM misdated").fetchall() == [("dam/crest", 1.0)]
        (entry,) = store.outbox.after(ESTIMATES, 0)
        assert unpack(entry.body)["value"].tolist() == [4.5]

    bench = Bench(tmp_path, CONFIG)
    try:
        bench.send(series("dam/crest", [30.0], 300))
        assert bench.events == []
        assert bench.monitor.alarm_states.record("dam/crest", "high")["acknowledged"]["comment"] == "seen"
        assert bench.store.estimates.read_back(0, END, 1)["displacement"] == pytest.approx([1], abs=0.1)
        assert len(bench.exported()[0]) == 1 + 301 + 1
    finally:
        bench.close()


def test_a_later_format_is_refused_and_left_alone(tmp_path):
    with writing(tmp_path) as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(InputError, match="upgrade stillmark"), writing(tmp_path):
        pass
    assert (tmp_path / FILE_NAME).read_bytes() == before


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_store(Path(scratch))
