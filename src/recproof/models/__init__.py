"""Recommenders: the built-in ones, and adapters for those made elsewhere."""
