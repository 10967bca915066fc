"""How a channel is tracked. The defaults need no tuning."""

from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from stillmark.config.base import Duration, Section
from stillmark.estimation.weight_names import weight_function


def _check_weight_function(name: str) -> str:
    return "auto" if name.casefold() == "auto" else weight_function(name).name


class TrackingSettings(Section):
    readings_per_false_jump: float = Field(1e6, ge=100, le=1e12)
    """On steady noise, expect at most one false `jump` in this many readings. A smaller number reports
    smaller steps, and sooner. The estimates do not depend on it."""
    smallest_jump: float = Field(0.0, ge=0, allow_inf_nan=False)
    """Smaller jumps give no events. Estimates and limits still follow them."""
    stuck_after: Annotated[Duration, Field(gt=timedelta(0))] = timedelta(days=7)
    """A sensor that has never varied is `stuck` after this long, and at least 12 readings."""
    report_changes: bool = True
    """If false, jumps and changes of rate or noise give no events. Limits still apply."""
    periods: tuple[Annotated[Duration, Field(gt=timedelta(0))], ...] = Field((), max_length=6)
    """Cycles to look for and leave out of the rate, such as `["12.42h", "25.82h"]` for a tide."""
    weight_function: Annotated[str, AfterValidator(_check_weight_function)] = "auto"
    """`auto` weighs a reading by the probability that it is no blunder. Or name a [classical
    function](methods.md#robust-estimation)."""
