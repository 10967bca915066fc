"""`stillmark demo`: an embedded broker, and a simulated site."""
