"""Robust regression: the 13 weight functions of Jiang, Zhang and Ge, and a method that needs no choice."""

from stillmark.estimation.batch.robust.fit import RobustFit, robust_fit

__all__ = ["RobustFit", "robust_fit"]
