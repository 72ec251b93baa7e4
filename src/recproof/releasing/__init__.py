"""Retrain, gate and publish."""
