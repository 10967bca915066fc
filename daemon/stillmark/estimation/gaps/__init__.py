"""Expectation-maximisation for incomplete data (Lin, Song and Jin)."""

from stillmark.estimation.gaps.fill import FilledTable, fill_gaps
from stillmark.estimation.gaps.gauss_markov import CompletedFit, em_least_squares
from stillmark.estimation.gaps.state_space import GroupModel, GroupState, learn_group

__all__ = [
    "CompletedFit",
    "FilledTable",
    "GroupModel",
    "GroupState",
    "em_least_squares",
    "fill_gaps",
    "learn_group",
]
