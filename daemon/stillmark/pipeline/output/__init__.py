"""The record as files and tables, and as the API shows it."""
