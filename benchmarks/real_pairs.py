"""The real source and target pairs: those the blend was developed on, and those held out."""

from itertools import permutations

import pandas as pd

from benchmarks.common import load

MAX_ROWS = 2500

DOMAINS = {
    "gas_drift": [f"batch{number:02}" for number in (1, 2, 3, 4, 5, 6, 8, 9)],
    "wisdm_activity": ["phone", "watch"],
    "heart_disease": ["cleveland", "hungary", "long_beach", "switzerland"],
    "office_caltech_surf": ["amazon", "caltech", "dslr", "webcam"],
    "wine_quality": ["white", "red"],
    "office_decaf": ["dslr", "webcam"],
    "air_quality": ["p1_spring", "p2_summer", "p3_autumn", "p4_winter"],
}
REGRESSION = {"air_quality"}

REAL_SUITE = [
    *(("gas_drift", "batch01", target) for target in DOMAINS["gas_drift"][1:]),
    ("wisdm_activity", "phone", "watch"),
    ("wisdm_activity", "watch", "phone"),
    *(("heart_disease", "cleveland", target) for target in DOMAINS["heart_disease"][1:]),
    ("office_caltech_surf", "dslr", "webcam"),
    ("office_caltech_surf", "amazon", "caltech"),
    ("office_caltech_surf", "amazon", "webcam"),
    ("office_caltech_surf", "caltech", "dslr"),
    ("wine_quality", "white", "red"),
]

# Every other ordered pair within a set.
HELD_OUT = [
    (name, source, target)
    for name, domains in DOMAINS.items()
    for source, target in permutations(domains, 2)
    if (name, source, target) not in REAL_SUITE
]


def load_pair(name: str, source: str, target: str, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the shuffled source and target, both with `label`, at most 2,500 rows a side.

    Target rows of classes unknown to the source are dropped.
    """
    source_rows, target_rows = (
        load(name, domain).sample(frac=1, random_state=seed).head(MAX_ROWS) for domain in (source, target)
    )
    if name not in REGRESSION:
        target_rows = target_rows[target_rows["label"].isin(source_rows["label"])]
    return source_rows.reset_index(drop=True), target_rows.reset_index(drop=True)
