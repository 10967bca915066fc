"""Follows a channel with no tuning: a bank of Kalman filters that weighs explanations against each other."""

from stillmark.estimation.tracker.results import Estimate, Estimates, TrackerEvent
from stillmark.estimation.tracker.tracker import Tracker

__all__ = ["Estimate", "Estimates", "Tracker", "TrackerEvent"]
