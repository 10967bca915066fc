"""What some messages would give, for `stillmark check`. Nothing is stored."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from stillmark.config.settings import Settings
from stillmark.engine.calibration import Calibration
from stillmark.engine.records import ESTIMATE
from stillmark.engine.stage import NoHistory, Run
from stillmark.formats.messages import Decoder
from stillmark.readings import Message, Reason, Reject
from stillmark.times import iso, micros


def try_messages(settings: Settings, topic: str, payloads: Sequence[bytes]) -> tuple[list[str], int]:
    """A line for each reading and each reject, and the number of readings."""
    decoder, now = Decoder(settings.sources, {}), micros(datetime.now(UTC))
    batch = decoder.decode([Message(topic, payload, now) for payload in payloads])
    lines, rejects, width = [], batch.rejects, max(map(len, batch.names), default=0)
    for channel, time, raw, sigma in batch.rows.tolist():
        name = batch.names[channel]
        own = settings.channel(name)
        rows = np.zeros(1, ESTIMATE)
        rows["time"], rows["value"] = time, raw
        run, calibration = (
            Run(rows, np.array([sigma]), np.zeros(1, np.int64), [name], NoHistory()),
            Calibration(own),
        )
        calibration.run(calibration.initial[np.newaxis].copy(), run)
        if len(run.rows):
            sigma = run.stated_sigma[0]
            text = f"{run.rows['value'][0]:.12g}{'' if math.isnan(sigma) else f' ± {sigma:.3g}'}"
            text += f" {own.unit or batch.units.get(name, '')}".rstrip() + f"  (raw {raw:.12g})" * bool(
                own.calibrations
            )
        elif calibration.inputs and run.rejects[0].reason == Reason.MISSING_INPUT:
            text = f"{raw:.12g}  (raw: its calibration also needs {' and '.join(calibration.inputs)})"
        else:
            rejects += run.rejects
            continue
        lines.append(f"{iso(time)}  {name:<{width}}  {text}")
    return [*lines, *(_describe(reject, decoder.topics) for reject in rejects)], len(lines)


def _describe(reject: Reject, topics: Sequence[str]) -> str:
    place = " ".join(filter(None, [reject.channel, "" if reject.time is None else iso(reject.time)]))
    hint = f"; the sources are {', '.join(topics)}" if reject.reason == Reason.NOT_SUBSCRIBED else ""
    return f"no reading{f' for {place}' if place else ''}: {reject.detail}{hint} [{reject.reason}]"
