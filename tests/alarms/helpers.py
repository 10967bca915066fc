"""What the tests of the six promises of docs/alarms.md share."""

from stillmark.times import SECOND
from tests.pipeline.bench import NOW, noise, settings_from

HOUR, WEEK = 3600, 7 * 86400
LONG = 30_000
"""Readings that take several commits to rebuild."""


def rule(quantity="estimate", limits="warning = 25\ncritical = 50", name="limit", match="a"):
    return f'[[alarms]]\nname = "{name}"\nmatch = "{match}"\nquantity = "{quantity}"\n{limits}\n'


def live(bench, values, channel="a", interval=HOUR, offset=0):
    """One reading at each interval, dated `offset` seconds from its arrival."""
    for value in values:
        bench.wait(interval)
        bench.send([(channel, bench.now // SECOND + offset, float(value))])


def reload(bench, config):
    bench.config = config
    bench.commit(lambda: bench.monitor.configure(settings_from(config)))


def told(bench, name="limit"):
    return [(event["level"], event.get("cause")) for event in bench.sent("alarm") if event["name"] == name]


def settled(bench, interval=HOUR):
    bench.send([("a", NOW - interval * i, value) for i, value in enumerate(noise(200))])
    return bench
