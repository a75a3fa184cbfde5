"""Imputation from three arrays: accuracy, predicted accuracy and CPU time, beside Beagle if it is on the PATH."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cyvcf2
import numpy as np

from benchmarks.common import DATA

FILES = DATA / "genomics" / "wgs_array"
REFERENCE, MAP = FILES / "reference.vcf.gz", FILES / "chr20_GRCh37.plink.map"
LECAM = [sys.executable, "-m", "lecam", "array"]


def measure(command: list, **environment: str) -> tuple[str, float, float]:
    """Run a command, and give its output, its CPU seconds and its peak memory in MB, which is at least ours."""
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(
            map(str, command), stdout=output, stderr=subprocess.DEVNULL, env=os.environ | environment
        )
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, command
        output.seek(0)
        return output.read(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def read(path: Path, what=lambda record: record.genotype.array()[:, :2].sum(axis=1)) -> dict:
    """Something of each record, by position and alleles."""
    return {(record.POS, record.REF, record.ALT[0]): what(record) for record in cyvcf2.VCF(str(path))}


def read_dosages(path: Path) -> dict:
    return read(path, lambda record: record.format("DS")[:, 0].copy())


def pooled_r2(dosages: dict, truth: dict, reference: dict, typed: dict) -> np.ndarray:
    """The r² of minor-allele dosages in each bin of frequency, at the records off the array."""
    keys = [key for key in reference if key not in typed]
    frequency = np.array([reference[key].mean() / 2 for key in keys])
    x, y = (np.array([values[key] for key in keys], float) for values in (dosages, truth))
    x, y = (np.where(frequency[:, None] > 0.5, 2 - values, values) for values in (x, y))
    minor = np.minimum(frequency, 1 - frequency).round(9)
    bins = np.searchsorted([1e-9, 0.005, 0.01, 0.05], minor, side="right")
    return np.array([np.corrcoef(x[bins == k].ravel(), y[bins == k].ravel())[0, 1] ** 2 for k in range(1, 5)])


def show(name: str, values, *rest: str) -> None:
    print(f"| {name} |", " | ".join([*(f"{value:.3f}" for value in values), *rest]), "|", flush=True)


def show_predictions(result: dict, fields=("r2", "r2_held_out", "r2_distant")) -> None:
    for array in result["arrays"]:
        for field in fields:
            show(f"  {array['name']}: {field}", [row[field] for row in array["bins"]])


def show_variant_calibration(output: Path, truth: dict, dosages: dict) -> None:
    """Stated and measured r² of single variants with five or more minor alleles in the truth."""
    stated = read(output, lambda record: record.INFO["R2"] if record.INFO.get("IMP") else None)
    keys = [k for k, r2 in stated.items() if r2 and 5 <= truth[k].sum() <= 2 * len(truth[k]) - 5]
    said = np.array([stated[key] for key in keys])
    found = np.array([np.corrcoef(truth[k], dosages[k])[0, 1] ** 2 if dosages[k].std() > 0 else 0 for k in keys])
    groups = np.searchsorted([0.3, 0.6, 0.8, 0.95], said)
    for name, values in (("stated", said), ("measured", found)):
        show(f"  single variants, {name}", [values[groups == k].mean() for k in range(5)])


def main(arrays: list[str]) -> None:
    reference, truth = read(REFERENCE), read(FILES / "truth.vcf.gz")
    with tempfile.TemporaryDirectory() as folder:
        for name in arrays:
            calls, output = FILES / f"array_{name}.vcf.gz", Path(folder, "out.vcf.gz")
            impute = [*LECAM, "impute", calls, "--reference", REFERENCE, "-o", output, "--overwrite", "--json"]
            cache, typed = {"NUMBA_CACHE_DIR": str(Path(folder, name))}, read(calls)
            runs = {"lecam, cold": [*impute, "--map", MAP], "lecam, no map": impute, "lecam": [*impute, "--map", MAP]}
            if shutil.which("beagle"):
                files = f"ref={REFERENCE}", f"gt={calls}", f"map={MAP}", f"out={folder}/out"
                runs = {"Beagle": ["beagle", *files, "nthreads=1", "seed=1"], **runs}
            for method, command in runs.items():
                printed, seconds, _ = measure(command, **cache)
                dosages = read_dosages(output)
                r2 = pooled_r2(dosages, truth, reference, typed)
                show(f"{name}, {method}", r2, f"{seconds:.1f} s")
            show_predictions(result := json.loads(printed))
            show_variant_calibration(output, truth, dosages)
            print({key: result["arrays"][0][key] for key in ("missing_rate", "error_rate", "lost")})
    printed, seconds, _ = measure([*LECAM, "compare", FILES / "omni_sites.tsv", "--reference", REFERENCE, "--json"])
    show_predictions(json.loads(printed), ("r2_held_out", "r2_distant"))
    print(f"compare, from the dense array's sites alone: {seconds:.1f} s")


if __name__ == "__main__":
    main(sys.argv[1:] or ["dense", "real", "sparse"])
