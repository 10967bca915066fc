"""Deformation monitoring without tuning. Names load on first use, so that the command starts at once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

_HOMES = {
    "InputError": "errors",
    "RecursiveLeastSquares": "estimation.recursive",
    "Tracker": "estimation.tracker",
    "bounded_fit": "estimation.bounded",
    "fill_gaps": "estimation.gaps",
    "least_squares": "estimation.least_squares",
    "robust_fit": "estimation.robust",
    "semiparametric_fit": "estimation.semiparametric",
}
__all__ = [
    "InputError",
    "RecursiveLeastSquares",
    "Tracker",
    "bounded_fit",
    "fill_gaps",
    "least_squares",
    "robust_fit",
    "semiparametric_fit",
]

if TYPE_CHECKING:
    from stillmark.errors import InputError
    from stillmark.estimation.bounded import bounded_fit
    from stillmark.estimation.gaps import fill_gaps
    from stillmark.estimation.least_squares import least_squares
    from stillmark.estimation.recursive import RecursiveLeastSquares
    from stillmark.estimation.robust import robust_fit
    from stillmark.estimation.semiparametric import semiparametric_fit
    from stillmark.estimation.tracker import Tracker


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stillmark' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"stillmark.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return __all__
