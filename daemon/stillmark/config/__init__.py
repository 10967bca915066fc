"""Settings, one module for each section of the file."""
