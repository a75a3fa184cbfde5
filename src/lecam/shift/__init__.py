"""Classical tools for distribution shift. Every result states its `assumption`.

Robust training of torch modules is in `lecam.shift.robust_torch`, so that the rest loads without torch.
"""

from lecam.shift.bounds import h_delta_h_bound, total_variation_bound
from lecam.shift.checks import Refusal
from lecam.shift.confusion import bbse, invert_confusion
from lecam.shift.disagreement import disagreement_bound, fit_disagreement_bound
from lecam.shift.label_shift import adjust, calibrated_em, em_shares
from lecam.shift.powered import prediction_powered_risk
from lecam.shift.ratios import DensityRatio, density_ratio
from lecam.shift.robust import kl_robust_risk
from lecam.shift.robust_linear import fit_robust_linear
from lecam.shift.selection import estimate_selection_weights, selection_weights
from lecam.shift.weighting import (
    Weights,
    chi_square,
    clipping_threshold,
    effective_sample_size,
    weighted_risk,
)

__all__ = [
    "DensityRatio",
    "Refusal",
    "Weights",
    "adjust",
    "bbse",
    "calibrated_em",
    "chi_square",
    "clipping_threshold",
    "density_ratio",
    "disagreement_bound",
    "effective_sample_size",
    "em_shares",
    "estimate_selection_weights",
    "fit_disagreement_bound",
    "fit_robust_linear",
    "h_delta_h_bound",
    "invert_confusion",
    "kl_robust_risk",
    "prediction_powered_risk",
    "selection_weights",
    "total_variation_bound",
    "weighted_risk",
]
