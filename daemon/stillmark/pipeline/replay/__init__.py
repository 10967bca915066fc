"""Files through the pipeline, and what they say of the trigger plan."""
