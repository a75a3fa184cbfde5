"""Genotyping arrays: simulate one from sequence, impute its calls, and say what it loses."""

import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lecam.data.files import write_table
from lecam.data.findings import listing
from lecam.errors import InputError
from lecam.genomics.array.lists import GeneticMap, read_array, read_people
from lecam.genomics.array.simulation import Simulated, simulate
from lecam.genomics.array.study import ArrayQuality, Settings, Study
from lecam.genomics.array.vcf import Vcf
from lecam.genomics.array.windows import FEWEST_PEOPLE, Window, windows
from lecam.genomics.array.writing import DOSAGE_FIELDS, GENOTYPE, check_vcf_name, vcf_file
from lecam.report import array as views
from lecam.results.folder import check_output_file, paths_among

File = str | os.PathLike[str]
Progress = Callable[[str], None]

HELD_OUT_TO_IMPUTE, HELD_OUT_TO_COMPARE = 120, 300


@dataclass(frozen=True)
class Simulation(Simulated):
    """What `simulate_array` wrote."""

    output: str

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `--json` prints."""
        return asdict(self)

    def summary(self) -> str:
        """A few lines for a terminal."""
        return views.simulation_summary(self, self.output)


@dataclass(frozen=True)
class Assessment:
    """What each array keeps and loses, against one reference."""

    arrays: list[ArrayQuality]
    reference_people: int
    held_out: int
    variants: int
    output: str | None

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `--json` prints."""
        return asdict(self) | {"assumptions": views.assumptions(self.arrays, self.held_out)}

    def table(self) -> pd.DataFrame:
        """One row for each array and bin of frequency."""
        return pd.DataFrame([{"array": array.name} | asdict(row) for array in self.arrays for row in array.bins])

    def summary(self) -> str:
        """A few lines for a terminal."""
        return views.summary(self.arrays, self.held_out, self.variants, self.output)

    def report(self) -> str:
        """A page of HTML."""
        return views.page(self.arrays, self.held_out, self.variants)


def simulate_array(
    sequence: File,
    array: File,
    output: File,
    *,
    missing_rate: float | None = None,
    error_rate: float | None = None,
    overwrite: bool = False,
    seed: int = 0,
) -> Simulation:
    """Write, as a VCF, the calls that an array would give for sequenced people.

    `array` is a list of sites, or a VCF of real calls, from which the rates that are not given are learned.
    """
    check_vcf_name(Path(output))
    _check_outputs([output], [sequence, array], overwrite)
    source, design = Vcf(Path(sequence)), read_array(Path(array))
    settings = _settings(source, HELD_OUT_TO_IMPUTE, seed, rates=(missing_rate, error_rate))
    with vcf_file(Path(output), source, source.people, [GENOTYPE]) as writer:
        return Simulation(**vars(simulate(source, design, settings, writer)), output=str(output))


def impute_array(
    calls: File,
    reference: File,
    output: File,
    *,
    genetic_map: File | None = None,
    report: File | None = None,
    overwrite: bool = False,
    seed: int = 0,
    progress: Progress = lambda region: None,
) -> Assessment:
    """Write dosages for every variant of a phased reference, as a VCF, and say how good they are expected to be."""
    check_vcf_name(Path(output))
    _check_outputs([output, report], [calls, reference, genetic_map], overwrite)
    panel, array = Vcf(Path(reference)), Vcf(Path(calls)).assay()
    if not array.people or not len(array):
        raise InputError(f"{array.name} holds no calls. To judge a list of sites, use lecam array compare.")
    study, variants = Study(array, panel, _settings(panel, HELD_OUT_TO_IMPUTE, seed, genetic_map)), 0
    with vcf_file(Path(output), panel, array.people, DOSAGE_FIELDS) as writer:
        for window in windows(panel, [array]):
            progress(str(window))
            variants += len(study.run(window, writer))
        result = Assessment([study.finish()], len(panel.people), len(study.settings.held_out), variants, str(output))
    return _reported(result, report)


def compare_arrays(
    arrays: File | Sequence[File],
    reference: File,
    output: File | None = None,
    *,
    genetic_map: File | None = None,
    like: File | Sequence[str] | None = None,
    missing_rate: float | None = None,
    error_rate: float | None = None,
    report: File | None = None,
    overwrite: bool = False,
    seed: int = 0,
    progress: Progress = lambda region: None,
) -> Assessment:
    """Say what each array loses, by simulating it on people held out of a phased reference.

    An array is a list of sites, or a VCF of real calls. `like` names the reference people who resemble the study's,
    in a list or a file. `output` is a table to write, with every variant's expected r² on each array.
    """
    paths = [Path(arrays)] if isinstance(arrays, str | os.PathLike) else [Path(path) for path in arrays]
    if not paths or len(set(paths)) < len(paths):
        raise InputError("Give one array or more, each once.")
    if output:
        _check_table_name(Path(output))
    _check_outputs([output, report], [*paths, reference, genetic_map, like], overwrite)
    panel, names = Vcf(Path(reference)), [path.name for path in paths]
    settings = _settings(panel, HELD_OUT_TO_COMPARE, seed, genetic_map, like, (missing_rate, error_rate))
    names = names if len(set(names)) == len(names) else list(map(str, paths))
    studies = [
        Study(replace(read_array(path), name=name), panel, settings) for path, name in zip(paths, names, strict=True)
    ]
    tables, variants = [], 0
    for window in windows(panel, [study.array for study in studies]):
        progress(str(window))
        r2 = {f"r2 {study.array.name}": study.run(window).round(3) for study in studies}
        variants += len(window.counts)
        if output:
            tables.append(_variant_table(window).assign(**r2))
    qualities = [study.finish() for study in studies]
    if output:
        write_table(pd.concat(tables, ignore_index=True), output)
    result = Assessment(qualities, len(panel.people), len(settings.held_out), variants, str(output) if output else None)
    return _reported(result, report)


def _check_table_name(path: Path) -> None:
    """Refuse at once, not after the work, a name that `write_table` would refuse."""
    with tempfile.TemporaryDirectory() as folder:
        write_table(pd.DataFrame({"r2": [1]}), Path(folder, path.name))


def _settings(
    reference: Vcf,
    held_out: int,
    seed: int,
    genetic_map: File | None = None,
    like: File | Sequence[str] | None = None,
    rates: tuple[float | None, float | None] = (None, None),
) -> Settings:
    if not all(rate is None or 0 <= rate <= 1 for rate in rates):
        raise InputError("The rates of missing and wrong calls must lie between 0 and 1.")
    index = {name: k for k, name in enumerate(reference.people)}
    named = (
        read_people(Path(like)) if isinstance(like, str | os.PathLike) else reference.people if like is None else like
    )
    if unknown := [name for name in named if name not in index]:
        raise InputError(f"{reference.name} has no people named {listing(unknown)}.")
    if like is not None and len(set(named)) < FEWEST_PEOPLE:
        raise InputError(f"Name at least {FEWEST_PEOPLE} people of the reference to hold out.")
    chosen = np.random.default_rng(seed).permutation(np.unique([index[name] for name in named]))[:held_out]
    return Settings(chosen, seed, GeneticMap.read(Path(genetic_map)) if genetic_map else None, *rates)


def _check_outputs(outputs: Iterable[File | None], inputs: Iterable[Any], overwrite: bool) -> None:
    paths = [Path(output) for output in outputs if output]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("The output and the report need different names.")
    for path in paths:
        check_output_file(path, paths_among(inputs))
        if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise InputError(f"{path} cannot be written: it must name a file in a folder that you can write to.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another name, or replace it with --overwrite.")


def _variant_table(window: Window) -> pd.DataFrame:
    table = pd.DataFrame(window.sites[window.core], columns=["POS", "ID", "REF", "ALT"])
    table.insert(0, "CHROM", window.chromosome)
    return table.assign(MAF=(window.counts / window.haplotypes).round(6))


def _reported(result: Assessment, path: File | None) -> Assessment:
    if path:
        with tempfile.TemporaryDirectory(dir=Path(path).parent, prefix=".lecam-") as folder:
            Path(folder, "page").write_text(result.report(), encoding="utf-8")
            Path(folder, "page").replace(path)
    return result
