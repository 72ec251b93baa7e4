"""Tests of a whole recommender system. Importing a module here registers its checks."""

from recproof.checks import (  # noqa: F401
    consistency,
    days,
    embeddings,
    fairness,
    foresight,
    inference,
    leakage,
    leaky_features,
    lists,
    objective,
    profile,
    quality,
    robustness,
    rows,
    sessions,
    training,
)
from recproof.checks.base import CHECKS, Check, ModelCheck
from recproof.checks.evidence import Evidence, Fit
from recproof.checks.gate import Gate, run_gate
from recproof.checks.suites import GROUPS, HEALTH, default_suite, suite

__all__ = [
    "CHECKS",
    "GROUPS",
    "HEALTH",
    "Check",
    "Evidence",
    "Fit",
    "Gate",
    "ModelCheck",
    "default_suite",
    "run_gate",
    "suite",
]
