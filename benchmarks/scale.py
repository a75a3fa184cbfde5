"""Time and peak memory of transfer, predict and simulate on long tables of 50 columns, in Parquet and in CSV.

Both sides have that many rows, and each output has the format of its input. Ten million need 20 GB of disk.
"""

import argparse
import json
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.speed.timing import time_command
from benchmarks.synthetic import World
from lecam.data.writing import format_of, write_pieces

COMMANDS = [
    "transfer source.{0} target.{0} --label label -o out --overwrite",
    "predict out target.{0} -o predictions.{0}",
    "simulate out source.{0} -o simulated.{0}",
]


def write_tables(world: World, rows: int, folder: Path, suffix: str) -> None:
    for name, degraded in (("source", False), ("target", True)):
        form = format_of(path := folder / f"{name}.{suffix}")
        blocks = (block.drop(columns=["label"] * degraded) for block in world.blocks(rows, degraded))
        write_pieces(form, map(form.piece, blocks), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--formats", nargs="+", default=["parquet", "csv"])
    options, world = parser.parse_args(), World(50, 10, seed=8)
    for suffix in options.formats:
        for rows in options.rows:
            with tempfile.TemporaryDirectory() as scratch:
                write_tables(world, rows, folder := Path(scratch), suffix)
                for command in COMMANDS:
                    timing = time_command(command.format(suffix), folder)
                    print(f"{suffix} {rows:,} {command.split()[0]}: {timing.seconds:.1f} s, {timing.megabytes:.0f} MB")
                truth = next(world.blocks(rows, True))["label"]
                answers = pd.read_csv(folder / "out" / "predictions.csv", usecols=["prediction"], nrows=len(truth))
                risk = json.loads((folder / "out" / "result.json").read_text())["risk"]
                print(f"  error {(answers['prediction'] != truth).mean():.4f}; estimated {risk}", flush=True)


if __name__ == "__main__":
    main()
