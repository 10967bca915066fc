"""Satellite positions, from messages and files alike, as east, north and up."""
