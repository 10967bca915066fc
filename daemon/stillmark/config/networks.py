"""Survey networks that are adjusted epoch by epoch as their observations arrive."""

from datetime import timedelta
from pathlib import Path
from typing import Literal

from pydantic import Field

from stillmark.config.base import Duration, Name, Section


class NetworkSettings(Section):
    """A survey network. Its observations are readings, and its points' coordinates become channels."""

    name: Name
    """The prefix of [its channels](networks.md#live)."""
    file: Path
    """The points and observations, as gama-local XML or a table."""
    timeout: Duration = Field(timedelta(minutes=10), gt=timedelta(0))
    """A pause this long closes an incomplete epoch. Keep it below the pause between epochs."""
    angle_unit: Literal["gon", "deg"] | None = None
    """Of arriving angles and their sigmas. If unset, the file's."""
