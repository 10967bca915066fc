"""What is known of a channel beyond its readings: its loads, its error bound, and whether it can fail."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from stillmark.config.base import Duration, Moment, Name, Section

MAX_COVARIATES = 8
Spans = Annotated[
    tuple[Annotated[Duration, Field(gt=timedelta(0), le=timedelta(days=3653))], ...], Field(max_length=8)
]


class Covariate(Section):
    """A load on the structure. Given by its name alone, its curvature and its inertia are learned."""

    channel: Name
    """The channel that measures it."""
    powers: Annotated[int, Field(ge=1, le=6)] | None = None
    """The degree of the polynomial in its latest value."""
    lags: Spans = ()
    """Also use its values this long ago: `["6h", "2d"]`."""
    means: Spans = ()
    """Also use exponential means with these time constants."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, entry: object) -> object:
        return {"channel": entry} if isinstance(entry, str) else entry

    @property
    def automatic(self) -> bool:
        return self.powers is None and not self.lags and not self.means


class ModelSettings(Section):
    covariates: Annotated[tuple[Covariate, ...], Field(max_length=MAX_COVARIATES)] = ()
    """Its [loads](covariates.md): names, or tables with a `channel`."""
    preset: Literal["hydrostatic-season-time"] | None = None
    """A fixed set of [terms](covariates.md#terms)."""
    freeze_at: Moment | None = None
    """The model stops learning then. Later readings have a `residual`."""
    covariate_age: Annotated[Duration, Field(gt=timedelta(0))] | None = None
    """An older covariate is missing. If unset, 3.5 of its usual intervals."""
    error_bound: Annotated[float, Field(gt=0)] | None = None
    """No reading is further from the truth. See [bounded errors](covariates.md#bounded-errors)."""
    rate_bound: Annotated[float, Field(ge=0)] | None = None
    """The truth moves no faster, in units a day."""
    forecast: bool = True
    """Watch for acceleration, and forecast failure."""

    @property
    def has_covariates(self) -> bool:
        return bool(self.covariates)

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        names = [covariate.channel for covariate in self.covariates]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"covariates names {repeated[0]!r} twice: put all its terms in one table")
        for setting in ("preset", "freeze_at", "covariate_age"):
            if getattr(self, setting) is not None and not names:
                raise ValueError(f'{setting} needs covariates, such as covariates = ["dam/level"]')
        if self.rate_bound is not None and self.error_bound is None:
            raise ValueError("rate_bound needs error_bound")
        return self
