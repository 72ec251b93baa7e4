"""Searching for a model's best settings, on folds that are never reported."""
