"""The connection to the broker: readings in, estimates and events out."""
