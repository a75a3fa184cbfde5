"""Predicted against measured r², when the study's people are like the reference's and when they are not.

Each study is taken out of the reference: every third person, or one whole population.
"""

import tempfile
from pathlib import Path

import cyvcf2
import pandas as pd

import lecam
from benchmarks.array import FILES, MAP, REFERENCE, pooled_r2, read, read_dosages, show, show_predictions


def write_people(people: list[str], path: Path) -> Path:
    reader = cyvcf2.VCF(str(REFERENCE), samples=people)
    writer = cyvcf2.Writer(str(path), reader)
    for record in reader:
        writer.write_record(record)
    writer.close()
    return path


def main() -> None:
    samples = pd.read_csv(FILES / "samples.tsv", sep="\t").query("split == 'reference'")
    names = samples.iloc[:, 0]
    studies = {"every third": names[::3]} | {name: names[samples.population == name] for name in ("FIN", "GBR", "IBS")}
    with tempfile.TemporaryDirectory() as folder:
        study, rest, calls, output = (Path(folder, f"{name}.vcf") for name in ("study", "rest", "calls", "out"))
        for name, people in studies.items():
            write_people(list(people), study)
            write_people(list(names[~names.isin(people)]), rest)
            lecam.simulate_array(study, FILES / "array_sparse.vcf.gz", calls, error_rate=0, overwrite=True)
            result = lecam.impute_array(calls, rest, output, genetic_map=MAP, overwrite=True)
            show(f"{name}: measured", pooled_r2(read_dosages(output), read(study), read(rest), read(calls)))
            show_predictions(result.to_dict())


if __name__ == "__main__":
    main()
