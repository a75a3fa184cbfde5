"""HLA on the 1000 Genomes typings: `python -m benchmarks.hla [folds|others|phasing|frequencies|study|speed]`."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import lecam
from benchmarks.common import DATA
from lecam.reproductions import reproduce

HLA = DATA / "genomics" / "hla"
LOCI = ["A", "C", "B", "DRB1", "DQB1"]
COLUMNS, SIDES = [f"{locus}_{k}" for locus in LOCI for k in (1, 2)], ["haplotype_1", "haplotype_2"]


def read(name):
    return pd.read_csv(HLA / name, sep="\t")


def people():
    """The benchmark gives the region, not the population."""
    return read("benchmark_typings.tsv").drop(columns="population")


def first_fields(typings):
    return typings.assign(**{name: typings[name].str.split(":").str[0] for name in COLUMNS})


def timed(work):
    """The result, and the CPU seconds of this process and its children."""

    def now():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = now()
    return work(), now() - start


def infer(*arguments, **options):
    result = lecam.infer_hla(*arguments, **options)
    assert len(result.pairs)
    return result


def scored(genotypes, truth):
    """A row for each person, given GL strings in the order of LOCI."""
    found = np.array([text.replace("^", "+").split("+") for text in genotypes["genotype"]]).reshape(-1, len(LOCI), 2)
    true = truth[COLUMNS].to_numpy(dtype=str).reshape(found.shape)
    right = np.maximum((found == true).mean(2), (found == true[..., ::-1]).mean(2)).mean(1)
    return pd.DataFrame({"alleles": right, "genotypes": right == 1, "stated": genotypes["probability"].to_numpy()})


def pairs_right(pairs):
    """Of the people with phase labels, how many have the right pair first; and its mean stated probability."""
    both = pairs.drop_duplicates("sample").merge(read("phase_labels.tsv"), on="sample", suffixes=("", "_true"))
    found, true = (np.sort(both[[side + end for side in SIDES]].to_numpy(dtype=str)) for end in ("", "_true"))
    return int((found == true).all(1).sum()), round(float(both["probability"].mean()), 2)


def cross_validate(name, reference=None, typed=first_fields, **options):
    everyone, rows, pairs, seconds, covered, verdicts = people(), [], [], 0, 0, []
    for fold, truth in everyone.groupby("fold"):
        known = reference(fold) if reference else everyone[everyone["fold"] != fold]
        result, cost = timed(lambda: infer(typed(truth), known, **options))  # noqa: B023
        rows.append(scored(result.genotypes, truth).assign(fold=fold))
        best = result.pairs.drop_duplicates("sample")
        loci = (zip(x.split("~"), y.split("~"), strict=True) for x, y in best[SIDES].to_numpy())
        by_pair = scored(best.assign(genotype=["^".join(map("+".join, each)) for each in loci]), truth)
        rows[-1]["best pair's genotype"] = by_pair["genotypes"]
        pairs.append(result.pairs)
        seconds, risk = seconds + cost, result.risk
        covered += risk.basis is not None and risk.lower <= 1 - rows[-1]["alleles"].mean() <= risk.upper
        verdicts.append(result.verdict)
    rows = pd.concat(rows)
    print(name, (100 * rows.drop(columns="fold").mean()).round(1).to_dict(), "pairs", pairs_right(pd.concat(pairs)))
    print(f"  {len(rows)} answered, {seconds:.1f} CPU s, interval holds in {covered} folds, {verdicts}", flush=True)
    return rows


def folds():
    rows = cross_validate("simulation")
    print((100 * rows.groupby("fold").mean()).round(1))
    print(rows.groupby(pd.cut(rows["stated"], np.linspace(0, 1, 6)), observed=True).agg(["mean", "size"]).round(3))
    tables = read("haplotype_frequencies_by_fold.tsv.gz").set_index("held_out_fold")
    cross_validate("frequency table", lambda fold: tables.loc[fold].reset_index(drop=True))
    cross_validate("em", method="em")
    cross_validate("append", method="append")


def others():
    """Other typings, and a reference that does not match."""
    cross_validate("no regions", pooled=True)
    cross_validate("C and DQB1 untyped", typed=lambda truth: first_fields(truth).filter(regex="^(?!C_|DQB1)"))
    everyone = people()
    for region, truth in everyone.groupby("region"):
        result = infer(first_fields(truth), everyone[everyone["region"] != region], pooled=True)
        scores = (100 * scored(result.genotypes, truth).mean()).round(1).to_dict()
        print(f"{region} from the other regions", scores, result.verdict, result.risk, flush=True)


def phasing():
    from benchmarks.hla_peers import haplo_em

    for name, typings in (("all", people()), ("EUR", people().query("region == 'EUR'"))):
        for seed in range(3):
            if peer := haplo_em(typings, seed + 1):
                print(
                    name, f"haplo.em {peer[1]:.1f}", pairs_right(peer[0]), f"{peer[2]:.2f} s, Rscript {peer[3]:.2f} s"
                )
            result, cost = timed(lambda: infer(typings, method="em", pooled=True, seed=seed))  # noqa: B023
            print(name, f"em {result.log_likelihood:.1f}", pairs_right(result.pairs), f"{cost:.2f} s")
        result, cost = timed(lambda: infer(typings))  # noqa: B023
        print(name, "default", pairs_right(result.pairs), f"{cost:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        cost = command(HLA / "benchmark_typings.tsv", "--method", "em", "--pooled", "-o", Path(folder, "out.tsv"))
        print(f"the command, all: {cost:.2f} s")


def simulated(table, count, rng):
    """People drawn from a table of frequencies, unphased."""
    drawn = rng.choice(table["haplotype"].to_numpy(), 2 * count, p=table["frequency"] / table["frequency"].sum())
    alleles = np.array([name.split("~") for name in drawn]).reshape(count, 2, -1)
    return pd.DataFrame(np.sort(alleles, axis=1).swapaxes(1, 2).reshape(count, -1), columns=COLUMNS), pd.Series(drawn)


def frequencies():
    """Simulated people, since no real population's frequencies are known."""
    table, rng = read("haplotype_frequencies.tsv").query("region == 'EUR'"), np.random.default_rng(0)
    for shift in (0, 0.7):
        rows = []
        for _ in range(4):
            reference = simulated(table, 2000, rng)[0]
            weights = table["frequency"] * rng.lognormal(0, shift, len(table))
            population = table.assign(frequency=weights / weights.sum())
            typings, haplotypes = simulated(population, 1000, rng)
            found = infer(first_fields(typings), reference).frequencies.set_index("haplotype")
            own = haplotypes.value_counts(normalize=True)
            both = pd.concat([own, found["frequency"], table.set_index("haplotype")["frequency"]], axis=1).fillna(0)
            listed = found[found["frequency"] >= 0.002]
            true = population.set_index("haplotype")["frequency"].reindex(listed.index, fill_value=0)
            rows.append([*both.corr().iloc[0, 1:], true.between(listed["lower"], listed["upper"]).mean(), len(listed)])
        print(f"shift {shift}: correlation, the reference's alone, coverage, intervals", np.mean(rows, axis=0).round(4))


def study():
    rows = pd.concat(pd.DataFrame(reproduce("hla", seed=seed).rows).assign(seed=seed) for seed in range(8))
    table = rows.pivot(index=["metric", "seed"], columns="method", values="value")
    table["behind Bayes"] = table["Bayes-optimal"] - table["Le Cam"]
    print(table.xs(0, level="seed").round(4).to_string(), table.groupby("metric").mean().round(4).to_string(), sep="\n")
    print(table[["Le Cam", "Bayes-optimal", "behind Bayes"]].groupby("metric").agg(["min", "max"]).round(4).to_string())


def command(*arguments):
    line = [sys.executable, "-m", "lecam", "hla", *map(str, arguments)]
    return timed(lambda: subprocess.run(line, check=True, capture_output=True))[1]


def speed():
    """People simulated from the pooled table and answered from the real typings, by the command."""
    table, rng = read("haplotype_frequencies.tsv").query("region == 'pooled'"), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for count in (100, 1000, 10_000, 100_000):
            first_fields(simulated(table, count, rng)[0]).to_csv(path := Path(folder, "in.csv"), index=False)
            cost = command(path, "--reference", HLA / "benchmark_typings.tsv", "-o", Path(folder, "out.tsv"))
            memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
            print(f"{count:,} people: {cost:.1f} CPU s, {memory:.2f} GB", flush=True)


if __name__ == "__main__":
    lecam.infer_hla  # noqa: B018  (imports are not timed)
    for part in sys.argv[1:] or ["folds", "others", "phasing", "frequencies", "study", "speed"]:
        globals()[part]()
