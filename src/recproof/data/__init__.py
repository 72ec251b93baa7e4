"""Logs, how they are read, and the windows that are cut from them."""
