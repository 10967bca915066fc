"""Brings estimates up to the readings, live and in a rebuild."""
