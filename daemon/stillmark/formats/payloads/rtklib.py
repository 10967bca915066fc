"""RTKLIB solution lines. A header is remembered for the topic's later messages."""

from dataclasses import asdict

from stillmark.formats.checks import clip
from stillmark.formats.gnss.rtklib import Header, parse
from stillmark.formats.incoming import Incoming, remember
from stillmark.formats.payloads.positions import add_epochs
from stillmark.readings import Reason


def read(incoming: Incoming) -> None:
    incoming.expects_readings = False
    key, source = f"rtklib {clip(incoming.message.topic)}", incoming.source
    header = (
        Header(**incoming.memory[key]) if key in incoming.memory else Header(source.layout, source.timezone)
    )
    before = asdict(header)
    for epochs, bad in parse(incoming.lines(), 1, header):
        why = (
            f"is no whole {header.layout} solution"
            if header.layout
            else "came with no header: set `layout` and `timezone`"
        )
        for line in bad:
            incoming.reject(Reason.MALFORMED, f"line {line} {why}")
        add_epochs(incoming, epochs)
    if asdict(header) != before:
        remember(incoming.memory, key, asdict(header))
