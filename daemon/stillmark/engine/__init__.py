"""Readings to estimates and events. Touches no clock, file, socket or logger."""
