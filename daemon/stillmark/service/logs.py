"""Logs: readable on a terminal, JSON otherwise, and never a flood."""

import logging
import sys
from time import monotonic

import structlog
from structlog.typing import EventDict, Processor

BURST, PERIOD = 20, 10.0


class Throttle:
    """Lets each message through BURST times in PERIOD seconds. The next to pass says how many did not."""

    def __init__(self) -> None:
        self._windows: dict[str, tuple[float, int]] = {}

    def __call__(self, logger: object, level: str, entry: EventDict) -> EventDict:
        began, count = self._windows.get(entry["event"], (monotonic(), 0))
        if monotonic() - began > PERIOD:
            if count > BURST:
                entry["suppressed"] = count - BURST
            began, count = monotonic(), 0
        self._windows[entry["event"]] = began, count + 1
        if count >= BURST:
            raise structlog.DropEvent
        return entry


def _printable(logger: object, level: str, entry: EventDict) -> EventDict:
    """Stations' text must not reach a terminal as control codes."""
    return {k: repr(v) if isinstance(v, str) and not v.isprintable() else v for k, v in entry.items()}


def configure(level: str) -> None:
    stamped: list[Processor] = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso")]
    rendered: list[Processor] = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    if sys.stderr.isatty():
        plain = structlog.dev.plain_traceback  # the default shows local variables, and so secrets
        rendered = [_printable, structlog.dev.ConsoleRenderer(exception_formatter=plain, sort_keys=False)]
    structlog.configure(
        processors=[Throttle(), *stamped, *rendered],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(processors=[_bare, *stamped, *rendered]))
    logging.basicConfig(level=logging.ERROR, handlers=[libraries], force=True)


def _bare(logger: object, level: str, entry: EventDict) -> EventDict:
    return {key: value for key, value in entry.items() if not key.startswith("_")}
