"""RTKLIB solution lines. A header is remembered for the topic's later messages."""

from dataclasses import asdict

from stillmark.formats.checks import clip
from stillmark.formats.delivery import Delivery, remember
from stillmark.formats.gnss.rtklib import Header, parse
from stillmark.formats.payloads.positions import add_epochs
from stillmark.readings import Reason


def read(delivery: Delivery) -> None:
    delivery.expects_readings = False
    key, source = f"rtklib {clip(delivery.message.topic)}", delivery.source
    header = (
        Header(**delivery.memory[key]) if key in delivery.memory else Header(source.layout, source.timezone)
    )
    before = asdict(header)
    for epochs, bad in parse(delivery.lines(), 1, header):
        why = (
            f"is no whole {header.layout} solution"
            if header.layout
            else "came with no header: set `layout` and `timezone`"
        )
        for line in bad:
            delivery.reject(Reason.MALFORMED, f"line {line} {why}")
        add_epochs(delivery, epochs)
    if asdict(header) != before:
        remember(delivery.memory, key, asdict(header))
