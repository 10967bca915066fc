"""How a channel is tracked. The defaults need no tuning."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field

from stillmark.config.base import Duration, Section


class TrackingSettings(Section):
    readings_per_false_jump: float = Field(1e6, ge=100, le=1e12)
    """On steady noise, expect at most one false `jump` in this many readings. A smaller number reports
    smaller steps, and sooner. The estimates do not depend on it."""
    periods: tuple[Annotated[Duration, Field(gt=timedelta(0))], ...] = Field((), max_length=4)
    """Cycles to look for beside the daily and the annual one, such as `["12.42h"]` for the tide."""
    weight_function: Literal[
        "auto", "huber", "l1", "l1l2", "andrews", "hampel", "welsch", "tukey", "danish", "fair",
        "geman-mcclure", "igg", "igg3", "cauchy",
    ] = "auto"  # fmt: skip
    """How a reading far from the prediction loses weight. `auto` weighs it by the probability that it is no
    blunder; the others are the classical functions of robust regression."""
