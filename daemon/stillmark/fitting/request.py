"""What the user asked to fit, checked before any file is read."""

import math
from dataclasses import dataclass
from functools import cached_property

from stillmark.errors import InputError
from stillmark.estimation.problem import choice
from stillmark.estimation.weight_names import NAMES, canonical_name

_METHODS = ("auto", "least-squares", "semiparametric", "kernel", "two-stage", "bounded", "fill-gaps")
_SYNONYMS = {"robust": "auto", "ls": "least-squares", "ols": "least-squares", "em": "fill-gaps"}


@dataclass(frozen=True)
class Request:
    """One field for each option of the command."""

    response: str
    predictors: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    season: bool = False
    periods: tuple[float, ...] = ()
    intercept: bool = True
    method_name: str = "auto"
    sigma: str | None = None
    penalty: str | None = None
    smoothing: str | None = None
    error_bound: str | None = None
    bounds: tuple[str, ...] = ()
    estimator: str | None = None

    def __post_init__(self) -> None:
        if not all(0 < period < math.inf for period in self.periods):
            raise InputError("--period must be above zero")
        if len(self.time) > 2:
            raise InputError("--time takes one column, or two for the coordinates of a plane")
        if self.method == "bounded" and not (self.error_bound and self.bounds):
            raise InputError("a bounded fit needs --error-bound, and --bound for the coefficients")
        bounded, filling = self.method == "bounded", self.method == "fill-gaps"
        by_kernel = self.method in ("kernel", "two-stage")
        misplaced = {
            "--error-bound, --bound or --estimator": not bounded
            and (self.error_bound or self.bounds or self.estimator),
            "--sigma": (bounded or filling or by_kernel) and self.sigma,
            "--time": bounded and self.time,
            "--penalty": (bounded or filling or by_kernel) and self.penalty,
            "--smoothing": (bounded or filling) and self.smoothing,
            "--season or --period": filling and (self.season or self.periods),
        }
        for options, given in misplaced.items():
            if given:
                raise InputError(f"the method {self.method} does not take {options}")

    @cached_property
    def method(self) -> str:
        name = _SYNONYMS.get(self.method_name.lower()) or canonical_name(self.method_name) or self.method_name
        name = choice(name, (*_METHODS, *NAMES), "method")
        return "bounded" if name == "auto" and (self.error_bound or self.bounds) else name

    @property
    def smooths(self) -> bool:
        """Whether the model has a smooth term."""
        asked = self.time or self.penalty or self.smoothing
        return self.method in ("semiparametric", "kernel", "two-stage") or (
            bool(asked) and self.method != "fill-gaps"
        )


def number_in(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
