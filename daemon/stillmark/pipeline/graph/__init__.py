"""The dependency graph: what each channel needs, where its state is, and which are behind their readings."""
