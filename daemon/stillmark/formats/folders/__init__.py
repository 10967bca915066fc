"""Folders that loggers keep writing to."""
