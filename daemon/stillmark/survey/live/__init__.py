"""A network that is observed again and again."""
