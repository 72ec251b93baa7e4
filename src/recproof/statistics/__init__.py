"""Estimates and intervals that treat the user, not the row, as the independent unit."""
