"""Messages and files to readings."""
