"""`/metrics`. Figures are copied between two commits, and spelled out on a thread of their own."""

import platform
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from prometheus_client import Metric, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
)
from prometheus_client.utils import floatToGoString

from stillmark.config.alarms import LEVELS
from stillmark.engine.events import Forecast
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.output.views import outlooks, running_spans
from stillmark.readings import Reason
from stillmark.service.latency import BOUNDS
from stillmark.service.worker import Worker
from stillmark.times import BEGINNING, SECOND

_GAUGES = {
    "estimate": "Where the structure is, in the channel's unit.",
    "sigma": "The standard uncertainty of the estimate.",
    "rate": "How fast it moves, in the channel's unit a day.",
    "rate_sigma": "The standard uncertainty of the rate.",
    "noise": "The sigma of one reading.",
    "displacement": "The estimate less the baseline, and less the steps marked as maintenance.",
}
_ALARM_GAUGES: dict[str, tuple[str, Callable[[dict[str, Any]], int]]] = {
    "alarm_level": ("0 normal, 1 watch, 2 warning, 3 critical.", lambda alarm: LEVELS.index(alarm["level"])),
    "alarm_acknowledged": ("1 if someone has acknowledged it.", lambda alarm: bool(alarm["acknowledged"])),
    "alarm_shelved": ("1 while it is shelved.", lambda alarm: bool(alarm["shelved"])),
}


class _Family(NamedTuple):
    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]


class Snapshot:
    def __init__(self, monitor: Monitor, worker: Worker, others: Iterable[Metric]) -> None:
        store, retired = monitor.store, monitor.actions.retired()
        latest = store.last_known(slice(len(store.channels)))
        shown = latest["time"] > BEGINNING
        shown[[store.channels.ids[name] for name in retired]] = False
        channels = np.flatnonzero(shown)
        self._names, self._latest = (
            [store.channels.names[i] for i in channels.tolist()],
            latest.take(channels),
        )
        self._blunders, self._jumps = (
            monitor.announcer.blunders.by_channel()[channels],
            monitor.announcer.jumps.copy(),
        )
        self._alarms = [
            monitor.alarm_states.record(channel, name)
            for channel, name, _ in monitor.alarm_states
            if channel not in retired
        ]
        self._spans = running_spans(monitor)
        self._outlooks = [outlook for outlook in outlooks(monitor) if outlook.channel not in retired]
        self._daemon = [*_daemon_metrics(monitor, worker, len(channels)), *others]

    def render(self) -> Iterator[bytes]:
        """A family at a time, so that a large site's text is never in memory at once."""
        return (generate_latest(_Family(family)) for family in self._families())

    def _families(self) -> Iterator[Metric]:
        yield from ProcessCollector(registry=None).collect()
        yield from self._daemon
        for field, meaning in _GAUGES.items():
            yield self._by_channel(GaugeMetricFamily, field, meaning, self._latest[field].tolist())
        times = (self._latest["time"] / SECOND).tolist()
        yield self._by_channel(
            GaugeMetricFamily, "last_reading_timestamp_seconds", "The last reading's own time.", times
        )
        yield self._by_channel(
            CounterMetricFamily, "blunders", "Readings taken for blunders.", self._blunders.tolist()
        )
        yield self._by_channel(
            CounterMetricFamily, "jumps", "Confirmed jumps.", (self._jumps[name] for name in self._names)
        )
        meaning = "1 while a span of maintenance or exclusion may hide the channel's movement."
        blinded = GaugeMetricFamily("stillmark_suspended", meaning, labels=("channel", "state"))
        for channel, span in self._spans.items():
            blinded.add_metric((channel, span["state"]), 1)
        yield blinded
        meaning = "1 while the speed keeps growing, with or without a forecast."
        accelerating = {outlook.channel: 1 for outlook in self._outlooks}
        yield labelled(GaugeMetricFamily, "accelerating", meaning, "channel", accelerating)
        for field, name in (("earliest", "earliest"), ("failure_time", "failure"), ("latest", "latest")):
            dates = {
                o.channel: getattr(o, field) // SECOND for o in self._outlooks if isinstance(o, Forecast)
            }
            meaning = f"The standing forecast's `{field}`."
            yield labelled(GaugeMetricFamily, f"forecast_{name}_timestamp_seconds", meaning, "channel", dates)
        for name, (meaning, figure) in _ALARM_GAUGES.items():
            family = GaugeMetricFamily(f"stillmark_{name}", meaning, labels=("channel", "alarm"))
            for alarm in self._alarms:
                family.add_metric((alarm["channel"], alarm["name"]), figure(alarm))
            yield family

    def _by_channel(
        self,
        kind: type[GaugeMetricFamily | CounterMetricFamily],
        name: str,
        meaning: str,
        figures: Iterable[float],
    ) -> Metric:
        family = kind(f"stillmark_{name}", meaning, labels=("channel",))
        for channel, figure in zip(self._names, figures, strict=True):
            if not isnan(figure):
                family.add_metric((channel,), figure)
        return family


def _daemon_metrics(monitor: Monitor, worker: Worker, channels: int) -> Iterator[Metric]:
    connection, store, gauge, counter = (
        worker.connection,
        monitor.store,
        GaugeMetricFamily,
        CounterMetricFamily,
    )
    build = {"version": version("stillmark"), "python": platform.python_version()}
    yield InfoMetricFamily("stillmark_build", "The release that is running.", build)
    for kind, name, meaning, figure in (
        (gauge, "mqtt_connected", "1 while subscribed to the broker.", connection.subscribed),
        (counter, "mqtt_connections", "Connections made to the broker.", connection.connections),
        (counter, "messages", "Messages received.", worker.inbox.received),
        (counter, "messages_dropped", "QoS 0 messages dropped under overload.", worker.inbox.dropped),
        (
            counter,
            "broker_dropped",
            "Messages that the broker says it dropped, for any client.",
            worker.losses.dropped,
        ),
        (counter, "readings", "Readings stored.", monitor.readings),
        (counter, "late_readings", "Readings older than one already stored.", monitor.late),
        (
            counter,
            "repeats",
            "Readings and messages that were already stored.",
            monitor.repeats + worker.redelivered,
        ),
        (counter, "published", "Messages that the broker has answered.", worker.publisher.published),
        (counter, "publish_refused", "Messages that the broker refused.", worker.publisher.refused),
        (gauge, "backlog_messages", "Messages received and not yet stored.", len(worker.inbox)),
        (gauge, "channels", "Channels that have an estimate.", channels),
        (
            gauge,
            "channels_behind",
            "Channels being rebuilt, or waiting for an input.",
            len(monitor.nodes.scheduler.behind),
        ),
        (gauge, "channels_failed", "Channels that a fault of ours has stopped.", len(monitor.nodes.failed)),
        (gauge, "store_bytes", "The size of the store.", store.size()),
    ):
        if figure is not None:
            yield kind(f"stillmark_{name}", meaning, figure)
    idle = GaugeMetricFamily(
        "stillmark_rule_idle",
        "1 for each rule that matches no channel or can never raise.",
        labels=("alarm", "match"),
    )
    for labels in {(rule.name, rule.match) for rule, _ in monitor.idle_rules()}:
        idle.add_metric(labels, 1)
    yield idle
    rejected = {str(reason): monitor.rejected[reason] for reason in Reason}
    yield labelled(counter, "rejects", "Messages and readings that gave no estimate.", "reason", rejected)
    buckets = list(zip(map(floatToGoString, BOUNDS), worker.latency.counts.cumsum().tolist(), strict=True))
    meaning = "From a message's arrival until it is committed and its estimate is on its way."
    yield HistogramMetricFamily("stillmark_latency_seconds", meaning, buckets, worker.latency.total)


def labelled(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    meaning: str,
    label: str,
    figures: Mapping[str, int],
) -> Metric:
    family = kind(f"stillmark_{name}", meaning, labels=(label,))
    for value, figure in figures.items():
        family.add_metric((value,), figure)
    return family
