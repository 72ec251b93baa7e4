"""Recommenders made elsewhere, as models."""
