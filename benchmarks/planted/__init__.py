"""Faults to plant in a healthy system, each with the check that should catch it."""

from benchmarks.planted import in_data, in_lists, in_models
from benchmarks.planted.world import FAULTS, Fault, World

__all__ = ["FAULTS", "Fault", "World", "in_data", "in_lists", "in_models"]
