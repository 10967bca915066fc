"""A survey network that is observed again and again."""
