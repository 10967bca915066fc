"""The estimators that take a whole table at once."""
