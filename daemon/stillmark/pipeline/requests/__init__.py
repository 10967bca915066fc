"""What people ask of a site: actions, edits, readings by hand and imports."""
