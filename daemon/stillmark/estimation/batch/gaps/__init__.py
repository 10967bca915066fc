"""Expectation-maximisation for incomplete data (Lin, Song and Jin)."""

from stillmark.estimation.batch.gaps.fill import FilledTable, fill_gaps
from stillmark.estimation.batch.gaps.gauss_markov import CompletedFit, em_least_squares
from stillmark.estimation.batch.gaps.state_space import GroupModel, GroupState, learn_group

__all__ = [
    "CompletedFit",
    "FilledTable",
    "GroupModel",
    "GroupState",
    "em_least_squares",
    "fill_gaps",
    "learn_group",
]
