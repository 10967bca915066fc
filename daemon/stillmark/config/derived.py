"""Channels computed from other channels."""

from typing import Self

from pydantic import Field, model_validator

from stillmark.config.base import Duration, Name, Section
from stillmark.config.expression import Expression, parse


class DerivedChannel(Section):
    """A channel whose readings are computed from those of others, and then tracked like any other."""

    name: Name
    """The new channel."""
    expression: str = Field(max_length=2000)
    """[Arithmetic](calibration.md#derived-channels) on channels, each in braces."""
    unit: str = ""
    """The unit of the result."""
    max_age: Duration | None = None
    """An input with no reading in the epoch gives its latest, up to this old."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name in self.parsed.channels:
            raise ValueError(f"{self.name} cannot be derived from itself")
        return self

    @property
    def parsed(self) -> Expression:
        return parse(self.expression)
