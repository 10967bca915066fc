"""The report says what was announced, and shows a period as it stood."""

import re

import numpy as np
import pytest

from stillmark.pipeline.output.views import conditions
from stillmark.pipeline.results import stored_results
from stillmark.presentation.page import channel, lists, overview
from stillmark.presentation.report.writer import Cover, write_report
from stillmark.times import BEGINNING, END, SECOND
from tests.pipeline.bench import Bench
from tests.presentation.rig import HOUR, START, by_channel, findings, table

LIMITS = '[[alarms]]\nname = "high"\nmatch = "+"\nwatch = 5\ncritical = {}\n'


class Site(Bench):
    """Its readings come hour by hour, as its clock goes."""

    def __init__(self, folder, config):
        super().__init__(folder, config)
        self.now = START

    def live(self, hours, ahead=0, **records):
        for i in range(hours):
            self.wait(3600)
            time = self.now // SECOND + 3600 * ahead
            if readings := [(name, time, float(values[i])) for name, values in records.items()]:
                self.send(readings)

    def report(self, start=BEGINNING, end=END, annex=True):
        path = self.folder / "report.html"
        with stored_results(self.folder / "data") as results:
            write_report(results, path, start, end, cover=Cover(annex=annex), known_until=self.now)
        return path


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, LIMITS.format(15))
    yield site
    site.close()


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(0, 0.2, count)


def minute(event):
    return event["time"][:16].replace("T", " ")


@pytest.mark.parametrize("seed", range(3))
def test_its_alarms_are_those_that_were_published(site, seed):
    rng = np.random.default_rng(seed)
    for turn in range(8):
        site.live(25, **{name: rng.choice([0, 10, 20]) + noise(25, turn) for name in "ab"})
        if turn == 3:
            site.restart(LIMITS.format(25))
    published, raised = [], {}
    for event in site.sent("alarm"):
        if event["name"] == "high" and event["level"] == "normal":
            published.append((event["channel"], minute(raised.pop(event["channel"])), minute(event)))
        elif event["name"] == "high":
            raised.setdefault(event["channel"], event)
    published += [(name, minute(event), "still") for name, event in raised.items()]
    rows = table(site.report(), "alarms")
    assert len(published) > 1
    assert sorted((row[1], row[3], re.match(r"still|.{16}", row[4])[0]) for row in rows) == sorted(published)


def test_what_happens_later_leaves_a_period_as_it_was(site):
    site.live(60, a=np.repeat([0, 20], 30) + noise(60), b=noise(60))
    end = site.now
    before = [table(site.report(end=end), name) for name in ("summary", "alarms", "actions")]
    assert before[1][0][4:] == ["still critical", "no"]

    site.wait(60)
    site.act("acknowledge", channel="a")
    site.act("retire", channel="b")
    site.restart(
        LIMITS.format(50)
        + '[[channels]]\nmatch = "awaited"\n[[derived]]\nname = "twice"\nexpression = "2 * {a}"'
    )
    site.live(30, a=20 + noise(30), new=noise(30))
    assert [table(site.report(end=end), name) for name in ("summary", "alarms", "actions")] == before
    assert by_channel(site.report(), "summary", 1)["b *"][0] == "retired"


def test_when_every_channel_falls_silent_it_says_so(site):
    site.live(30, a=noise(30), b=noise(30))
    site.live(12)
    assert "The alarm stale is still open on 2 channels: a, b." in findings(site.report())
    assert "No reading is missing." not in findings(site.report())


def test_a_fast_clock_dates_nothing_after_the_report(site):
    site.live(30, a=noise(30), b=noise(30))
    for hour in range(12):
        site.live(1, a=[0.1 * (hour % 3)])
        site.send([("b", site.now // SECOND + 9 * 3600, 0.1 * (hour % 3))])
    path = site.report()
    assert sorted(row[0].partition(":")[0] for row in table(path, "sensor-alarms")) == sorted(
        event["name"] for event in site.sent("alarm") if event["previous"] == "normal"
    )
    assert max(re.findall(r"2024-\d\d-\d\d \d\d:\d\d", path.read_text())) <= "2024-01-02 18:00"
    assert site.now == START + 42 * HOUR


def test_an_acceleration_shows_on_the_page_and_in_the_report_before_it_has_a_date(tmp_path):
    site = Site(tmp_path, "")
    hours = np.arange(1500)
    slope = 0.01 * hours + 2e-5 * np.maximum(hours - 800, 0) ** 2 + noise(1500)
    for first in range(0, 1500, 10):
        site.now = START + (first + 10) * HOUR
        site.send([("slope", (START + i * HOUR) // SECOND, slope[i]) for i in range(first, first + 10)])
        if site.sent("accelerating"):
            break
    assert overview.header(site.monitor)["tally"] == [("accelerating", 1)]
    assert channel.charts(site.monitor, "slope", channel.Window(), 100)[1].marks["chart"] == "inverse"
    assert re.match("slope: the speed has grown .* no date can be given yet", findings(site.report())[0])
    site.close()


def test_an_evacuation_leads_the_page_and_the_report(tmp_path, monkeypatch):
    vote = '[[alarms]]\nname = "evacuate"\nmatch = "+"\ncritical = 12\nat_least = 2\n'
    site, hours = Site(tmp_path, LIMITS.format(10) + vote), np.arange(300)
    slope = 1e-3 * hours**2
    site.now = START + 300 * HOUR
    records = {"a": slope + noise(300), "b": slope + noise(300, 1), "c": 7 + noise(300, 2)}
    site.send(
        [(name, (START + i * HOUR) // SECOND, own[i]) for i in range(300) for name, own in records.items()]
    )
    site.settle()
    monkeypatch.setattr(lists, "PAGE", 2)
    pages = [lists.attention(site.monitor, conditions(site.monitor), None, offset) for offset in (0, 2, 4)]
    assert [(page["leading"], len(page["outlooks"])) for page in pages] == [(2, 0), (1, 1), (0, 1)]
    names = [alarm["channel"] for page in pages for alarm in page["alarms"]]
    assert (names[0], sorted(names[1:3]), names[3:]) == ("evacuate", ["a", "b"], ["c"])
    assert findings(site.report())[0].startswith("evacuate: ")
    site.close()
