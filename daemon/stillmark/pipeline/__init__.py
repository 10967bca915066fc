"""The engine and the store together: admit, track, rebuild, announce."""
