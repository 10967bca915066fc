"""The fault run: `python -m tests.benchmarks.faults`. It is bounded, seeded, and stays on loopback."""
