"""NMEA sentences, one or many to a message. A date and sigmas are remembered for the next few messages."""

import math

from stillmark.formats.checks import clip
from stillmark.formats.delivery import CLOCK_ERROR, Delivery, Refusal, remember
from stillmark.formats.gnss.nmea import SIGMA_LIFE, Sentences
from stillmark.formats.gnss.positions import Grade, left_out
from stillmark.formats.payloads.positions import add_epochs
from stillmark.readings import Reason
from stillmark.times import DAY


def read(delivery: Delivery) -> None:
    if b"$" not in delivery.message.payload:
        raise Refusal(Reason.MALFORMED, "no NMEA sentence")
    delivery.expects_readings = False
    sentences = Sentences()
    sentences.read(delivery.lines(), 1)
    for line, why in sentences.faults:
        delivery.reject(Reason.MALFORMED, f"line {line}: {why}")
    for _ in sentences.no_fix:
        delivery.reject(Reason.MARKED_INVALID, left_out(Grade.NONE), delivery.channel(""))
    # A retained message with no date of its own could be from any day.
    arrival = delivery.message.arrival if sentences.dates or not sentences.fixes else delivery.arrival()
    topic = clip(delivery.message.topic)
    if sentences.fixes:
        last = sentences.fixes[-1][1]
        # A back-fill is dated by the sentences sent just before it, and a live position by its arrival.
        told, date = delivery.memory.get(f"date {topic}", (0, 0))
        near = date if abs(arrival - told) <= CLOCK_ERROR else arrival
        day_zero = (near - last + DAY // 2) // DAY * DAY
        if day_zero + last > arrival + DAY // 24:
            day_zero -= DAY
        when, *sigma = delivery.memory.get(f"sigma {topic}", (math.inf,))
        is_fresh = bool(sigma) and abs((last - when + DAY // 2) % DAY - DAY // 2) <= SIGMA_LIFE
        add_epochs(delivery, sentences.epochs(day_zero, sigma if is_fresh else None))
    if sentences.dates and not delivery.message.retained:
        remember(delivery.memory, f"date {topic}", [arrival, sentences.dates[-1][2]])
    if sentences.sigmas and all(map(math.isfinite, sentences.sigmas[-1])):
        remember(delivery.memory, f"sigma {topic}", list(sentences.sigmas[-1]))
