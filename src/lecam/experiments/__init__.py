"""Statistical experiments, exact Le Cam deficiency, and the hierarchy of distortions."""

from lecam.experiments.comparison import (
    Deficiency,
    Distortion,
    bayes_deficiency,
    blackwell_order,
    deficiency,
    distortion,
    dominates,
    transfer_bound,
)
from lecam.experiments.decision import Decision, DecisionProblem
from lecam.experiments.discretise import discretise_family, discretise_samples
from lecam.experiments.finite import FiniteExperiment
from lecam.experiments.gaussian import GaussianDeficiency, GaussianExperiment
from lecam.experiments.hierarchy import (
    Completeness,
    InformationLoss,
    LikelihoodDistortion,
    ancillarity,
    completeness,
    information_loss,
    likelihood_distortion,
)
from lecam.experiments.sampling import (
    EstimatedDeficiency,
    EstimatedLoss,
    estimate_deficiency,
    estimate_information_loss,
)

__all__ = [
    "Completeness",
    "Decision",
    "DecisionProblem",
    "Deficiency",
    "Distortion",
    "EstimatedDeficiency",
    "EstimatedLoss",
    "FiniteExperiment",
    "GaussianDeficiency",
    "GaussianExperiment",
    "InformationLoss",
    "LikelihoodDistortion",
    "ancillarity",
    "bayes_deficiency",
    "blackwell_order",
    "completeness",
    "deficiency",
    "discretise_family",
    "discretise_samples",
    "distortion",
    "dominates",
    "estimate_deficiency",
    "estimate_information_loss",
    "information_loss",
    "likelihood_distortion",
    "transfer_bound",
]
