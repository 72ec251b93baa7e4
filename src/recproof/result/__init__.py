"""What a run found, as plain data, and the figures worked out from it."""
