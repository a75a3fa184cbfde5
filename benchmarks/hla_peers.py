"""haplo.em and GRIMM beside lecam: `python -m benchmarks.hla_peers GRIMM_PYTHON [PEOPLE]`.

haplo.em needs Rscript with haplo.stats. GRIMM_PYTHON is the interpreter of an environment with py-graph-imputation.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import lecam
from benchmarks.hla import COLUMNS, LOCI, first_fields, infer, people, read, scored, timed

HAPLO_EM = """
suppressMessages(library(haplo.stats)); given <- commandArgs(TRUE); set.seed(as.integer(given[2]))
geno <- read.csv(file.path(given[1], "in.csv"), colClasses = "character")
used <- system.time(fit <- haplo.em(geno, c("A", "C", "B", "DRB1", "DQB1"), miss.val = NA))
names <- apply(fit$haplotype, 1, paste, collapse = "~")
write.csv(data.frame(row = fit$subj.id, haplotype_1 = names[fit$hap1code], haplotype_2 = names[fit$hap2code],
                     probability = fit$post), file.path(given[1], "out.csv"))
cat(format(fit$lnlike, nsmall = 2), used[1] + used[2])
"""
_GRIMM = """
import time
from grim import grim
grim.graph_freqs("conf.json")
graph, start = grim.impute("empty.json"), time.process_time()
grim.impute("conf.json", graph=graph)
print("\\n", time.process_time() - start)
"""


def haplo_em(typings, seed):
    """Its pairs, best first; its log-likelihood; and the CPU seconds of the call and of R. None without R."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        typings[COLUMNS].to_csv(Path(folder, "in.csv"), index=False)
        (script := Path(folder, "run.R")).write_text(HAPLO_EM)
        printed, cost = timed(lambda: subprocess.check_output(["Rscript", script, folder, str(seed)], text=True))
        pairs = pd.read_csv(Path(folder, "out.csv")).sort_values("probability", ascending=False)
    return pairs.assign(sample=typings["sample"].to_numpy()[pairs["row"] - 1]), *map(float, printed.split()), cost


def grimm(python, typings, table):
    """Its best genotypes and the CPU seconds of answering alone. A first field becomes the list of known alleles."""
    regions = sorted(table["region"].unique())
    alleles = pd.Series(sorted(set(table["haplotype"].str.split("~").explode())))
    lists = alleles.groupby(alleles.str.split(":").str[0]).agg("/".join)
    cells = typings[COLUMNS].map(lambda name: lists.get(name, f"{name}:01"))
    strings = ["^".join(f"{row[f'{x}_1']}+{row[f'{x}_2']}" for x in sorted(LOCI)) for row in cells.to_dict("records")]
    outputs = ("umug_freq", "umug_pops", "hap_freq", "hap_pops", "miss", "problem")
    settings = {
        "populations": regions,
        "freq_trim_threshold": 1e-5,
        "priority": {"alpha": 0.4999999, "eta": 0, "beta": 1e-7, "gamma": 1e-7, "delta": 0.4999999},
        "UNK_priors": "SR",
        "FULL_LOCI": "ABCQR",
        "loci_map": {"A": 1, "B": 2, "C": 3, "DQB1": 4, "DRB1": 5},
        "factor_missing_data": 1e-4,
        "planb": True,
        "number_of_results": 1000,
        "output_haplotypes": True,
        "freq_file": "hpf.csv",
        "pops_count_file": "counts.txt",
        "graph_files_path": "graph/",
        "imputation_in_file": "people.csv",
        "imputation_out_path": "out",
        **{f"{name}_csv_file": f"{name}.csv" for name in ("node", "edges", "info_node", "top_links")},
        **{f"imputation_out_{name}_filename": name for name in outputs},
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        haplotypes = table["haplotype"].str.split("~").map(sorted).str.join("~")
        rows = pd.DataFrame({"hap": haplotypes, "pop": table["region"], "freq": table["frequency"]})
        rows.to_csv(folder / "hpf.csv", index=False)
        sizes = people().query("fold != 0")["region"].value_counts()[regions]
        pd.concat([2 * sizes, sizes / sizes.sum()], axis=1).to_csv(folder / "counts.txt", header=False)
        subjects = typings.assign(gl=strings)[["sample", "gl", "region", "region"]]
        subjects.to_csv(folder / "people.csv", index=False, header=False)
        (folder / "none.csv").touch()
        (folder / "conf.json").write_text(json.dumps(settings))
        (folder / "empty.json").write_text(json.dumps(settings | {"imputation_in_file": "none.csv"}))
        printed = subprocess.check_output([python, "-c", _GRIMM], cwd=folder, text=True)
        found = pd.read_csv(folder / "out" / "umug_freq", names=["sample", "genotype", "weight", "rank"])
    found["probability"] = found["weight"] / found.groupby("sample")["weight"].transform("sum")
    best = found.sort_values("weight").groupby("sample").last().reindex(typings["sample"])
    by_locus = ({block.partition("*")[0]: block for block in text.split("^")} for text in best["genotype"])
    return best.assign(genotype=["^".join(map(blocks.get, LOCI)) for blocks in by_locus]), float(printed.split()[-1])


if __name__ == "__main__":
    lecam.infer_hla  # noqa: B018  (imports are not timed)
    fold = people().query("fold == 0")
    chosen = fold.sample(int(sys.argv[2]) if len(sys.argv) > 2 else 48, random_state=0)
    table = read("haplotype_frequencies_by_fold.tsv.gz").query("held_out_fold == 0 and region != 'pooled'")
    best, seconds = grimm(sys.argv[1], first_fields(chosen), table)
    print(f"GRIMM: {seconds / len(chosen):.3f} CPU s a person", scored(best, chosen).mean().round(3).to_dict())
    for name, reference in (("the same table", table), ("the typings", people().query("fold != 0"))):
        result, seconds = timed(lambda: infer(first_fields(fold), reference))  # noqa: B023
        scores = scored(result.genotypes.set_index("sample").loc[chosen["sample"]], chosen).mean().round(3).to_dict()
        print(f"lecam from {name}, training included: {seconds / len(fold):.4f} CPU s a person", scores)
