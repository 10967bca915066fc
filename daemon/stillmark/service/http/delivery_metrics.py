"""The metrics of what leaves the daemon: the outbox and the sinks."""

from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from stillmark.service.http.metrics import labelled
from stillmark.service.sinks.dispatcher import Dispatcher
from stillmark.service.worker import Worker
from stillmark.store.outbox import ESTIMATES, EVENTS


def delivery_metrics(worker: Worker, dispatcher: Dispatcher) -> Iterator[Metric]:
    gauge, counter = GaugeMetricFamily, CounterMetricFamily
    outbox, queues = worker.monitor.store.outbox, dict(dispatcher.queues)
    waiting = {name: outbox.waiting[name] for name in (EVENTS, ESTIMATES, "webhook", *queues)}
    yield labelled(
        gauge, "outbox_parcels", "Events, or batches of estimates, yet to be delivered.", "lane", waiting
    )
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
