"""All that decides when an alarm is raised and cleared. Alarms are part of the record: nothing rebuilds them."""
