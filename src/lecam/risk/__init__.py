"""Losses, intervals and the gate. Everything here takes losses and scores, never models."""

from lecam.risk.gate import Decision, Evidence, decide
from lecam.risk.intervals import Interval, binomial_lower, binomial_upper
from lecam.risk.labelled import labelled_risk, labels_needed
from lecam.risk.losses import Loss
from lecam.risk.partition import binned_risk_bound, partition_distance, partition_risk_bound

__all__ = [
    "Decision",
    "Evidence",
    "Interval",
    "Loss",
    "binned_risk_bound",
    "binomial_lower",
    "binomial_upper",
    "decide",
    "labelled_risk",
    "labels_needed",
    "partition_distance",
    "partition_risk_bound",
]
