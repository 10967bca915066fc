"""What enters the record, and what leaves it."""
