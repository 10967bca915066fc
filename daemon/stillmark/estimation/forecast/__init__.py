"""Failure forecasts by inverse velocity: a cheap watch on every reading, and a fit when it speeds up."""
