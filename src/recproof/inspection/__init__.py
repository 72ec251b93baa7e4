"""How a log was read, what is in it, and what looks wrong."""
