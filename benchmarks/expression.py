"""Gene expression against edgeR in R and a scikit-learn loop, and a whole study's time and memory.

    OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 python benchmarks/expression.py [edger] [svr] [study] [gdc]

Everything is simulated. Comparisons are in processor seconds on one core. `edger` needs Rscript with edgeR.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from harness import TRIGONE, timed
from scipy.stats import zscore
from sklearn.svm import NuSVR

from trigone import rna
from trigone.simulate.rna import Simulated, simulate_expression, write_expression

GENES, EXPRESSED, PATIENTS = 60_660, 22_000, 400
EDGER = """
suppressMessages(library(edgeR))
samples <- read.csv("samples.csv", row.names = 1)
counts <- matrix(readBin("counts", "integer", 1e8), ncol = nrow(samples), byrow = TRUE)
samples$group <- factor(samples$group, c("low", "high"))
design <- model.matrix(~ ., samples)
seconds <- system.time({
  y <- DGEList(counts, group = samples$group)
  y <- calcNormFactors(y[filterByExpr(y), , keep.lib.sizes = FALSE])
  found <- glmQLFTest(glmQLFit(estimateDisp(y, design, tagwise = FALSE), design))
})
cat(sum(seconds[1:2]), found$table$PValue)
"""
STUDY = """
[clinical]
table = "clinical.csv"
patient = "patient"
describe = ["age"]
cohort = "site"
development = "A"
[features]
table = "features.csv"
"""


def transcriptome() -> tuple[Simulated, pd.DataFrame]:
    """As many genes as the GDC lists, of which most are hardly expressed."""
    random, index = np.random.default_rng(0), pd.Index([f"P{n:03d}" for n in range(PATIENTS)], name="patient")
    patients = pd.DataFrame(random.normal([0, 0, 68], [1, 1, 9], (PATIENTS, 3)), index, ["planted", "immune", "age"])
    made = simulate_expression(patients["planted"], patients["immune"], genes=EXPRESSED)
    rare = random.poisson(random.exponential(0.7, (GENES - EXPRESSED, 1)), (GENES - EXPRESSED, PATIENTS))
    rare = pd.DataFrame(rare, pd.Index([f"RARE{n}" for n in range(len(rare))], name="gene"), index)
    made = replace(
        made, counts=pd.concat([3 * made.counts + made.counts % 3, rare]), tpm=pd.concat([made.tpm, rare / 47])
    )
    return made, patients.assign(
        site=random.choice(list("AB"), PATIENTS), group=np.where(patients["planted"] > 0, "high", "low")
    )


def edger(folder: Path) -> None:
    made, patients = transcriptome()
    rna.differential_expression(made.counts.iloc[:500], patients["group"], patients[["age"]])  # loads compiled code
    for count, covariates in ((30, []), (PATIENTS, []), (PATIENTS, ["site", "age"])):
        counts, samples = made.counts.iloc[:, :count], patients[:count]
        counts.to_numpy(np.int32).tofile(folder / "counts")
        samples[[*covariates, "group"]].to_csv(folder / "samples.csv")
        theirs, *p = map(float, subprocess.check_output(["Rscript", "-e", EDGER], cwd=folder).split())
        began = time.process_time()
        found = rna.differential_expression(counts, samples["group"], samples[covariates]).genes
        ours, apart = time.process_time() - began, np.abs(found["p"] / p - 1).max()
        name = f"{count} patients, {len(found):,} genes, {len(covariates)} covariates"
        print(f"{name:44} edgeR {theirs:6.1f} s  ours {ours:5.1f} s  {theirs / ours:4.1f} times; p within {apart:.0e}")


def svr(_: Path) -> None:
    random, count = np.random.default_rng(0), 20
    for genes, types in ((170, 10), (547, 22)):  # the sizes of TIL10 and LM22
        signature = random.lognormal(4, 1, (genes, types)) * np.where(random.random((genes, types)) < 0.1, 20, 1)
        tpm = signature @ random.dirichlet(np.full(types, 0.5), count).T * random.lognormal(0, 0.5, (genes, count))
        began, theirs = time.process_time(), []
        profiles = zscore(signature, None, 1)
        for target in zscore(tpm, ddof=1).T:
            fits = [NuSVR(kernel="linear", nu=nu).fit(profiles, target).coef_[0].clip(0) for nu in (0.25, 0.5, 0.75)]
            theirs.append(min((w / w.sum() for w in fits), key=lambda w: np.sum((profiles @ w - target) ** 2)))
        loop, cibersort, began = time.process_time() - began, rna.cibersort, time.process_time()
        found = cibersort(pd.DataFrame(tpm), pd.DataFrame(signature), permutations=0).estimates
        ours, apart = time.process_time() - began, np.abs(found.to_numpy() - theirs).max()
        name = f"{count} mixtures, {genes} genes, {types} cell types"
        print(f"{name:44} loop {loop:6.2f} s  ours {ours:5.2f} s  {loop / ours:4.1f} times; shares within {apart:.0e}")


def study(folder: Path, *, from_gdc: bool = False) -> None:
    made, patients = transcriptome()
    patients.to_csv(folder / "clinical.csv")
    patients[["planted", "immune"]].to_csv(folder / "features.csv")
    settings = write_expression(folder, patients["planted"], patients["immune"], ["planted"])
    settings = settings.replace("permutations = 100", "").replace("[rna]", '[rna]\ncovariates = ["age"]')
    made.signature.to_csv(folder / "rna/signature.csv")
    made.reference(np.random.default_rng(0)).to_csv(folder / "rna/sorted_cells.csv", float_format="%.3f")
    (folder / "rna/markers.txt").write_text("\n".join(made.signature.index))
    sets = (f"set{n}\t\t" + "\t".join(made.counts.index[n : n + 100 * 200 : 200]) for n in range(10_000))
    (folder / "rna/gene_sets.gmt").write_text("\n".join(sets))
    if from_gdc:
        write_gdc(folder, made)
        settings = settings.replace(
            'counts = "rna/counts.csv"\ntpm = "rna/tpm.csv"', 'gdc = "gdc"\nsamples = "sheet.csv"'
        )
    else:
        made.counts.to_csv(folder / "rna/counts.csv")
        made.tpm.round(4).to_csv(folder / "rna/tpm.csv")
    (folder / "study.toml").write_text(STUDY + settings)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = timed(*TRIGONE, "run", folder)
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    name = f"trigone run, {PATIENTS} patients, from {'GDC files' if from_gdc else 'CSV'}"
    print(f"{name:44} {used:.0f} processor seconds, {run.seconds:.0f} s on the clock, {run.peak_gb:.2f} GB")


def write_gdc(folder: Path, made: Simulated) -> None:
    (folder / "gdc").mkdir()
    names = [f"ENSG{number:011d}.1\t{gene}\tprotein_coding" for number, gene in enumerate(made.counts.index)]
    head = "# gene-model: simulated\ngene_id\tgene_name\tgene_type\tunstranded\tstranded_first\tstranded_second\t"
    files = {patient: f"{patient}.rna_seq.augmented_star_gene_counts.tsv" for patient in made.counts}
    for patient, file in files.items():
        values = zip(names, made.counts[patient].tolist(), made.tpm[patient].tolist(), strict=True)
        rows = "".join(f"{name}\t{n}\t{n}\t{n}\t{tpm:.4f}\t10.0000\t10.0000\n" for name, n, tpm in values)
        (folder / "gdc" / file).write_text(f"{head}tpm_unstranded\tfpkm_unstranded\tfpkm_uq_unstranded\n{rows}")
    sheet = {"File Name": files.values(), "Case ID": files.keys(), "Sample ID": files.keys()}
    pd.DataFrame(sheet).to_csv(folder / "sheet.csv", index=False)


if __name__ == "__main__":
    parts = {"edger": edger, "svr": svr, "study": study, "gdc": lambda folder: study(folder, from_gdc=True)}
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
