"""Deformation monitoring without tuning. Names load on first use, so that the command starts at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "Ellipsoid": "estimation.bounded",
    "InputError": "errors",
    "RecursiveLeastSquares": "estimation.recursive",
    "Tracker": "estimation.tracker",
    "bounded_fit": "estimation.bounded",
    "ellipsoid_fit": "estimation.bounded",
    "em_least_squares": "estimation.gaps",
    "fill_gaps": "estimation.gaps",
    "is_admissible": "estimation.bounded",
    "kernel_fit": "estimation.semiparametric",
    "learn_group": "estimation.gaps",
    "least_squares": "estimation.least_squares",
    "nonlinear_fit": "estimation.semiparametric",
    "robust_fit": "estimation.robust",
    "robust_weights": "estimation.weights",
    "semiparametric_fit": "estimation.semiparametric",
    "two_stage_fit": "estimation.semiparametric",
}
__all__ = [
    "Ellipsoid",
    "InputError",
    "RecursiveLeastSquares",
    "Tracker",
    "bounded_fit",
    "ellipsoid_fit",
    "em_least_squares",
    "fill_gaps",
    "is_admissible",
    "kernel_fit",
    "learn_group",
    "least_squares",
    "nonlinear_fit",
    "robust_fit",
    "robust_weights",
    "semiparametric_fit",
    "two_stage_fit",
]

if TYPE_CHECKING:
    from stillmark.errors import InputError
    from stillmark.estimation.bounded import Ellipsoid, bounded_fit, ellipsoid_fit, is_admissible
    from stillmark.estimation.gaps import em_least_squares, fill_gaps, learn_group
    from stillmark.estimation.least_squares import least_squares
    from stillmark.estimation.recursive import RecursiveLeastSquares
    from stillmark.estimation.robust import robust_fit
    from stillmark.estimation.semiparametric import (
        kernel_fit,
        nonlinear_fit,
        semiparametric_fit,
        two_stage_fit,
    )
    from stillmark.estimation.tracker import Tracker
    from stillmark.estimation.weights import robust_weights


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stillmark' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"stillmark.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return __all__
