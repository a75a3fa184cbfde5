"""Name a shift's kind, and say what to do about it."""

from lecam.data.findings import Finding
from lecam.diagnosis.explanations import Explanation

_KINDS = {"gain_offset": "gain", "correlated_noise": "noise", "signal_noise": "noise"}
_ADVICE = {
    "keep": "Keep the source model.",
    "correct-shares": (
        "Only the class shares differ: correct the probabilities for them, as lecam transfer does. Do not align "
        "the domains."
    ),
    "weight": (
        "The population differs: weight the source rows to judge or retrain the model, as lecam transfer does. Do "
        "not align the domains."
    ),
    "simulate": "The source is the richer instrument: train on a simulation of the target, as lecam transfer does.",
    "align": (
        "The instruments are about equal and there are many rows: alignment, such as per-domain scaling, is fine, "
        "and so is lecam transfer."
    ),
    "label": (
        "The target is the richer instrument, so the source cannot simulate it: use or gather target labels "
        "(--train-labels)."
    ),
    "relabel": (
        "The labels follow the features differently in the target, which no unlabelled method can mend: train on "
        "target labels (--train-labels)."
    ),
    "validate": (
        "There are too few rows to tell what kind of shift this is: use the source model only, and validate it on "
        "labelled target rows."
    ),
    "settle": (
        "A changed sensor and a changed population fit equally well and need opposite remedies: find out which it "
        "is and pass --assume, or label some target rows."
    ),
    "blend": (
        "No simple explanation fits: lecam transfer blends several remedies, and only target labels can tell you "
        "its risk."
    ),
}


def parts(explanation: Explanation) -> list[str]:
    """What an explanation consists of."""
    steps = [_KINDS.get(step["kind"], step["kind"]) for step in explanation.kernel.describe()["steps"]]
    steps += ["selection"] * (explanation.kind == "population") + ["shares"] * (explanation.shares is not None)
    return list(dict.fromkeys(steps)) or ["none"]


def advice(
    surviving: list[Explanation], tied: bool, direction: str, enough_rows: bool, concept_shift: bool | None
) -> Finding:
    """The next step."""
    kind = surviving[0].kind if surviving else None
    if concept_shift:
        code = "relabel"
    elif kind in ("none", "class-shares", "population"):
        code = {
            "none": "keep" if enough_rows else "validate",
            "class-shares": "correct-shares",
            "population": "weight",
        }[kind]
    elif tied:
        code = "settle"
    elif direction in ("source-richer", "target-richer"):
        code = "simulate" if direction == "source-richer" else "label"
    else:
        code = "validate" if not enough_rows else "align" if direction == "equal" else "blend"
    return Finding(code, _ADVICE[code])
