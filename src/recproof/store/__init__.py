"""Keeping things on disk, whole and with a format version."""
