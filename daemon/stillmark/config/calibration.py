"""From what a sensor sends to what it means: sentinels, valid ranges and dated calibrations."""

from datetime import timedelta
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from stillmark.config.base import Duration, Moment, Name, Section


def _check_range(limits: tuple[float, float]) -> tuple[float, float]:
    if not limits[0] < limits[1]:
        raise ValueError("write the lower limit first, then a higher one")
    return limits


Limit = Annotated[float, Field(allow_inf_nan=True)]
Range = Annotated[tuple[Limit, Limit], AfterValidator(_check_range)]


class Correction(Section):
    """Adds `factor × (channel − zero)` to the calibrated value."""

    channel: Name
    """The thermometer or barometer."""
    factor: float
    """This channel's change for each unit of the other."""
    zero: float
    """Its reading when this channel's zero was taken."""
    max_age: Duration = timedelta(hours=6)
    """A reading with no correction this recent is rejected."""


class BarometerCorrection(Correction):
    """Subtracts `factor × (channel − zero)` from the calibrated value."""

    factor: float = 1.0
    """Here it is optional."""


class DatedCalibration(Section):
    """One calibration sheet. With R the raw value, or its digits, and x = R − zero:

    `linear` and `vibrating_wire` give `factor × x + offset`; with `coefficients`, which `polynomial` needs,
    the result is `c₀ + c₁x + c₂x² + … + offset`.
    """

    kind: Literal["linear", "polynomial", "vibrating_wire"] = "linear"
    """Which formula applies."""
    since: Moment | None = None
    """When it replaces the one before."""
    factor: float | None = None
    """The gauge factor, with the sign that suits R − zero."""
    coefficients: tuple[float, ...] = Field((), max_length=12)
    """A polynomial's coefficients, the constant first."""
    zero: float | None = None
    """The reading that counts as zero; in digits for a vibrating wire."""
    offset: float = 0.0
    """Added last, such as the elevation of a piezometer's tip."""
    raw: Literal["hz", "digits"] | None = None
    """What a vibrating wire's logger sends."""
    temperature: Correction | None = None
    """The thermal correction, which is added."""
    barometer: BarometerCorrection | None = None
    """The barometric correction, which is subtracted."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.coefficients and self.factor is not None:
            raise ValueError("give `factor` or `coefficients`, not both")
        if self.kind == "linear" and self.coefficients:
            raise ValueError('`coefficients` need kind = "polynomial"')
        if self.factor == 0 or (
            (self.coefficients or self.kind == "polynomial") and not any(self.coefficients[1:])
        ):
            raise ValueError("the result would not depend on the reading: check `factor` or `coefficients`")
        if self.kind != "vibrating_wire":
            if self.raw:
                raise ValueError('`raw` needs kind = "vibrating_wire"')
        elif not self.raw:
            raise ValueError('a vibrating wire needs raw = "hz" or "digits": what the logger sends')
        elif not self.coefficients and (self.factor is None or self.zero is None):
            raise ValueError("a vibrating wire needs `factor` and `zero`, or `coefficients`")
        return self

    @property
    def polynomial(self) -> tuple[float, ...]:
        """The coefficients in R − zero, whatever the kind."""
        constant, *rest = self.coefficients or (0.0, self.factor or 1.0)
        return (constant + self.offset, *rest)


def _in_order(sheets: tuple[DatedCalibration, ...]) -> tuple[DatedCalibration, ...]:
    ordered = sorted(sheets, key=lambda sheet: (sheet.since is not None, sheet.since or 0))
    if any(one.since == other.since for one, other in pairwise(ordered)):
        raise ValueError("two calibrations start at the same time: give each later one its own `since`")
    return tuple(ordered)


class CalibrationSettings(Section):
    """The part of a channel's settings that gives its raw values their meaning."""

    sentinels: tuple[float, ...] = ()
    """Raw values that mark a fault, such as `[-7999, 7999]`."""
    raw_range: Range | None = None
    """The lowest and highest possible raw value."""
    valid_range: Range | None = None
    """The same after calibration. Readings outside it raise no alarm, so never use it as a limit."""
    calibrations: Annotated[tuple[DatedCalibration, ...], AfterValidator(_in_order)] = ()
    """Its [calibrations](calibration.md)."""
