"""Time every feature through Python and through the command, small and large, beside its peer.

Each field's module has `cases(folder, large, seed)`, which writes fresh inputs from the seed and yields its cases.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from benchmarks.speed.timing import Call, Case, Timing, time_code, time_command

FIELDS = ("tables", "images", "control", "genomics", "theory")
HEADER = ("feature", "input", "command, s", "MB", "Python, s", "peer", "peer, s", "peer / lecam")


def middle(measure: Callable[[], Timing], repeats: int) -> Timing:
    """The run of median length."""
    return sorted((measure() for _ in range(repeats)), key=lambda timing: timing.seconds)[repeats // 2]


def measured(case: Case, folder: Path, repeats: int) -> list[str]:
    """A row of the table. A peer's script is set beside the command, and its call beside the Python call."""
    command = case.command and middle(partial(time_command, case.command, folder), repeats)
    python = case.python and time_code(case.python, folder)
    row = [case.feature, case.input]
    row += [f"{command.seconds:.2f}", f"{command.megabytes:.0f}"] if command else ["", ""]
    row += [f"{python.seconds:.2g}" if python.seconds < 10 else f"{python.seconds:.0f}"] if python else [""]
    if not case.peer:
        return [*row, "", "", ""]
    try:
        peer = middle(partial(time_code, case.peer.code, folder, case.peer.python), repeats)
    except RuntimeError as error:
        return [*row, case.peer.name, f"failed: {str(error).strip().splitlines()[-1][:60]}", ""]
    ours = python if isinstance(case.peer.code, Call) else command
    return [*row, case.peer.name, f"{peer.seconds:.3g}", f"{peer.seconds / ours.seconds:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", nargs="+", choices=FIELDS, default=FIELDS)
    parser.add_argument("--sizes", nargs="+", choices=["small", "large"], default=["small", "large"])
    parser.add_argument("--seed", type=int, default=2027, help="draws the inputs")
    parser.add_argument("--repeats", type=int, default=1, help="runs of each command and peer")
    parser.add_argument("--only", nargs="+", help="the features to time; those on a result need its transfer too")
    options = parser.parse_args()
    print(f"| {' | '.join(HEADER)} |\n{'|---' * len(HEADER)}|")
    for field in options.fields:
        for size in options.sizes:
            with tempfile.TemporaryDirectory() as scratch:
                cases = import_module(f"benchmarks.speed.{field}").cases(Path(scratch), size == "large", options.seed)
                for case in (case for case in cases if not options.only or case.feature in options.only):
                    print(f"| {' | '.join(measured(case, Path(scratch), options.repeats))} |", flush=True)


if __name__ == "__main__":
    main()
