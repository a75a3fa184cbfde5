"""Where benchmarks find their data and leave their output."""

import os
from pathlib import Path

import pandas as pd

DATA = Path(os.environ.get("LECAM_DATA", Path(__file__).parents[2] / "shared" / "data"))
OUTPUT = Path(__file__).parent / "output"


def load(name: str, domain: str = "all") -> pd.DataFrame:
    """Read one table of the public data; its outcome is the column `label`."""
    return pd.read_parquet(DATA / name / f"{domain}.parquet")
