"""Failure forecasts: a cheap trigger on every reading, and Voight's law against null models when it fires."""
