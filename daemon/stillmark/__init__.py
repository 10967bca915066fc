"""Deformation monitoring without tuning. Names load on first use, so that the command starts at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "Ellipsoid": "estimation.batch.bounded",
    "InputError": "errors",
    "RecursiveLeastSquares": "estimation.recursive",
    "Tracker": "estimation.tracker",
    "bounded_fit": "estimation.batch.bounded",
    "ellipsoid_fit": "estimation.batch.bounded",
    "em_least_squares": "estimation.batch.gaps",
    "fill_gaps": "estimation.batch.gaps",
    "is_admissible": "estimation.batch.bounded",
    "kernel_fit": "estimation.batch.semiparametric",
    "learn_group": "estimation.batch.gaps",
    "least_squares": "estimation.batch.least_squares",
    "nonlinear_fit": "estimation.batch.semiparametric",
    "robust_fit": "estimation.batch.robust",
    "robust_weights": "estimation.weights",
    "semiparametric_fit": "estimation.batch.semiparametric",
    "two_stage_fit": "estimation.batch.semiparametric",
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
    from stillmark.estimation.batch.bounded import Ellipsoid, bounded_fit, ellipsoid_fit, is_admissible
    from stillmark.estimation.batch.gaps import em_least_squares, fill_gaps, learn_group
    from stillmark.estimation.batch.least_squares import least_squares
    from stillmark.estimation.batch.robust import robust_fit
    from stillmark.estimation.batch.semiparametric import (
        kernel_fit,
        nonlinear_fit,
        semiparametric_fit,
        two_stage_fit,
    )
    from stillmark.estimation.recursive import RecursiveLeastSquares
    from stillmark.estimation.tracker import Tracker
    from stillmark.estimation.weights import robust_weights


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stillmark' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"stillmark.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return __all__
