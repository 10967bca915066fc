"""What is news, and its way into the outbox."""
