"""Estimation when errors and parameters are known only to lie within bounds (Wang and Zou)."""

from stillmark.estimation.batch.bounded.ellipsoid import Ellipsoid
from stillmark.estimation.batch.bounded.fit import (
    METHODS,
    BoundedFit,
    bounded_fit,
    ellipsoid_fit,
    is_admissible,
)

__all__ = ["METHODS", "BoundedFit", "Ellipsoid", "bounded_fit", "ellipsoid_fit", "is_admissible"]
