"""NMEA sentences, one or many to a message. A date and sigmas are remembered for the next few messages."""

import math

from stillmark.formats.checks import clip
from stillmark.formats.gnss.nmea import SIGMA_LIFE, Sentences
from stillmark.formats.gnss.positions import Grade, left_out
from stillmark.formats.incoming import CLOCK_ERROR, Incoming, Refusal, remember
from stillmark.formats.payloads.positions import add_epochs
from stillmark.readings import Reason
from stillmark.times import DAY


def read(incoming: Incoming) -> None:
    if b"$" not in incoming.message.payload:
        raise Refusal(Reason.MALFORMED, "no NMEA sentence")
    incoming.expects_readings = False
    sentences = Sentences()
    sentences.read(incoming.lines(), 1)
    for line, why in sentences.faults:
        incoming.reject(Reason.MALFORMED, f"line {line}: {why}")
    for _ in sentences.no_fix:
        incoming.reject(Reason.MARKED_INVALID, left_out(Grade.NONE), incoming.channel(""))
    # A retained message with no date of its own could be from any day.
    arrival = incoming.message.arrival if sentences.dates or not sentences.fixes else incoming.arrival()
    topic = clip(incoming.message.topic)
    if sentences.fixes:
        last = sentences.fixes[-1][1]
        # A back-fill is dated by the sentences sent just before it, and a live position by its arrival.
        told, date = incoming.memory.get(f"date {topic}", (0, 0))
        near = date if abs(arrival - told) <= CLOCK_ERROR else arrival
        day_zero = (near - last + DAY // 2) // DAY * DAY
        if day_zero + last > arrival + DAY // 24:
            day_zero -= DAY
        when, *sigma = incoming.memory.get(f"sigma {topic}", (math.inf,))
        is_fresh = bool(sigma) and abs((last - when + DAY // 2) % DAY - DAY // 2) <= SIGMA_LIFE
        add_epochs(incoming, sentences.epochs(day_zero, sigma if is_fresh else None))
    if sentences.dates and not incoming.message.retained:
        remember(incoming.memory, f"date {topic}", [arrival, sentences.dates[-1][2]])
    if sentences.sigmas and all(map(math.isfinite, sentences.sigmas[-1])):
        remember(incoming.memory, f"sigma {topic}", list(sentences.sigmas[-1]))
