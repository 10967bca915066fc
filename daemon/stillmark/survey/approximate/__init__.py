"""Starting values for the adjustment."""
