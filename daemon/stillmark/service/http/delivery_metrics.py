"""The metrics of what leaves the daemon: events, the outbox, the sinks, and the broker's shortcomings."""

from collections.abc import Iterator
from math import inf

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from stillmark.engine.events import KINDS, Jump
from stillmark.service.clock import wall_clock
from stillmark.service.http.metrics import labelled
from stillmark.service.mqtt.connection import WARNINGS
from stillmark.service.sinks.dispatcher import Dispatcher
from stillmark.service.worker import Worker
from stillmark.store.outbox import ESTIMATES, EVENTS
from stillmark.times import DAY, SECOND


def delivery_metrics(worker: Worker, dispatcher: Dispatcher) -> Iterator[Metric]:
    gauge, counter = GaugeMetricFamily, CounterMetricFamily
    monitor, queues = worker.monitor, dict(dispatcher.queues)
    outbox = monitor.store.outbox
    waiting = {name: outbox.waiting[name] for name in (EVENTS, ESTIMATES, "webhook", *queues)}
    yield labelled(
        gauge, "outbox_parcels", "Events, or batches of estimates, yet to be delivered.", "lane", waiting
    )
    yield labelled(
        counter, "events", "Events sent.", "kind", dict.fromkeys(KINDS, 0) | monitor.announcer.sent
    )
    jumps = monitor.store.events.latest_times(Jump, wall_clock() - DAY)
    meaning = "The time of the latest jump, if that was within a day."
    yield labelled(
        gauge, "last_jump_timestamp_seconds", meaning, "channel", {c: t // SECOND for c, t in jumps.items()}
    )
    connection, losses = worker.connection, worker.losses
    warned = {kind: kind in connection.warnings for kind in WARNINGS}
    yield labelled(gauge, "mqtt_warning", "1 while this is amiss with the broker.", "kind", warned)
    yield counter(
        "stillmark_mqtt_sessions_lost", "Times that the broker had lost our session.", losses.sessions
    )
    meaning = "How long the broker says that it keeps our session."
    yield gauge(
        "stillmark_mqtt_session_expiry_seconds",
        meaning,
        inf if (kept := connection.capabilities.session_expiry) is None else kept,
    )
    meaning = "The part of the broker's drops that cannot have been ours."
    yield counter("stillmark_broker_dropped_for_others", meaning, losses.dropped_for_others)
    for kind, name, meaning, figures in (
        (
            gauge,
            "sink_failing",
            "1 while an event cannot be delivered.",
            [bool(q.failing) for q in queues.values()],
        ),
        (counter, "sink_delivered", "Events delivered.", [q.delivered for q in queues.values()]),
        (counter, "sink_failures", "Tries that failed.", [q.failures for q in queues.values()]),
        (counter, "sink_set_aside", "Events refused for good.", [outbox.refusals[sink] for sink in queues]),
    ):
        yield labelled(kind, name, meaning, "sink", dict(zip(queues, figures, strict=True)))
