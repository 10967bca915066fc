"""The audit log: what people decided, and which settings were in force."""
