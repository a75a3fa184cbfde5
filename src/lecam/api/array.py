"""Genotyping arrays: simulate one from sequence, impute its calls, and say what it loses."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from lecam.api.array_result import Assessment, Simulation
from lecam.api.outputs import File, check_outputs
from lecam.data.drafts import draft_of
from lecam.data.files import write_table
from lecam.data.writing import format_of
from lecam.errors import InputError
from lecam.genomics.array.lists import read_array
from lecam.genomics.array.settings import Settings
from lecam.genomics.array.simulation import simulate
from lecam.genomics.array.study import Study
from lecam.genomics.array.vcf import Vcf
from lecam.genomics.array.windows import Window, windows
from lecam.genomics.array.writing import DOSAGE_FIELDS, GENOTYPE, check_vcf_name, vcf_file

Progress = Callable[[str], None]

HELD_OUT_TO_IMPUTE, HELD_OUT_TO_COMPARE = 120, 300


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
    check_outputs([output], [sequence, array], overwrite=overwrite)
    source, design = Vcf(Path(sequence)), read_array(Path(array))
    settings = Settings.of(source, HELD_OUT_TO_IMPUTE, seed, rates=(missing_rate, error_rate))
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
    check_outputs([output, report], [calls, reference, genetic_map], overwrite=overwrite)
    panel, array = Vcf(Path(reference)), Vcf(Path(calls)).assay()
    if not array.people or not len(array):
        raise InputError(f"{array.name} holds no calls. To judge a list of sites, use lecam array compare.")
    study, variants = Study(array, panel, Settings.of(panel, HELD_OUT_TO_IMPUTE, seed, genetic_map)), 0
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
        format_of(output)
    check_outputs([output, report], [*paths, reference, genetic_map, like], overwrite=overwrite)
    panel, names = Vcf(Path(reference)), [path.name for path in paths]
    settings = Settings.of(panel, HELD_OUT_TO_COMPARE, seed, genetic_map, like, (missing_rate, error_rate))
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


def _variant_table(window: Window) -> pd.DataFrame:
    table = pd.DataFrame(window.sites[window.core], columns=["POS", "ID", "REF", "ALT"])
    table.insert(0, "CHROM", window.chromosome)
    return table.assign(MAF=(window.counts / window.haplotypes).round(6))


def _reported(result: Assessment, path: File | None) -> Assessment:
    if path:
        with draft_of(path) as draft:
            draft.write_text(result.report(), encoding="utf-8")
    return result
