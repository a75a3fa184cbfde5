"""Run one case's command, Python call and peer, each in a process of its own."""

import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's size, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print("", time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, sep="\\n")
sys.exit(status)
"""
_TIMER = """
import time as _time
{setup}
_times = []
while not _times or (sum(_times) < 0.5 and len(_times) < 1000):
    _start = _time.perf_counter()
    {call}
    _times.append(_time.perf_counter() - _start)
print(sorted(_times)[len(_times) // 2])
"""


@dataclass(frozen=True)
class Call:
    """One line of Python to time, after `setup` has imported and loaded what it needs. Quick ones are repeated."""

    setup: str
    call: str


@dataclass(frozen=True)
class Peer:
    """Another tool doing the same job: as a whole script, to set beside the command, or as a call."""

    name: str
    code: str | Call
    python: str = sys.executable


@dataclass(frozen=True)
class Case:
    """A feature on one input. `command` follows the word lecam, and runs in the folder that holds the inputs."""

    feature: str
    input: str
    command: str | None = None
    python: Call | None = None
    peer: Peer | None = None


@dataclass(frozen=True)
class Timing:
    """Wall time, and the process's peak memory."""

    seconds: float
    megabytes: float


def time_command(command: str, folder: Path) -> Timing:
    """Time `lecam COMMAND` from start to exit."""
    return _run([sys.executable, "-m", "lecam", *shlex.split(command)], folder)[0]


def time_code(code: str | Call, folder: Path, python: str = sys.executable) -> Timing:
    """Time a script from start to exit, or a call by its median."""
    if isinstance(code, str):
        return _run([python, "-c", code], folder)[0]
    whole, printed = _run([python, "-c", _TIMER.format(setup=code.setup, call=code.call)], folder)
    return Timing(float(printed.split()[-1]), whole.megabytes)


def _run(arguments: list[str], folder: Path) -> tuple[Timing, str]:
    environment = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1"}
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    printed, seconds, kilobytes = done.stdout.rsplit("\n", 3)[:3]
    return Timing(float(seconds), int(kilobytes) / 1024), printed
