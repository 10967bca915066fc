"""What the live page shows. Each function is one short turn on the store's thread."""
