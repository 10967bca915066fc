"""Survey networks that are adjusted epoch by epoch as their observations arrive."""

from datetime import timedelta
from pathlib import Path
from typing import Literal

from pydantic import Field

from stillmark.config.base import Duration, Name, Section


class NetworkSettings(Section):
    """A survey network. Its observations are readings, and its points' coordinates become channels."""

    name: Name
    """Observations arrive on `<name>/<from>/<to>/<kind>`, and coordinates leave on `<name>/<point>/x`."""
    file: Path
    """The points, and one epoch's observations with their sigmas: gama-local XML, or CSV."""
    timeout: Duration = Field(timedelta(minutes=10), gt=timedelta(0))
    """A pause this long closes an epoch that is not complete. Keep it below the rest between two epochs."""
    angle_unit: Literal["gon", "deg"] | None = None
    """The unit of the angles that arrive, and of their sigmas. By default, that of the file."""
