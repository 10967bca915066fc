"""Adjustment of survey networks, built on the estimators."""
