"""Gene expression with known truth: tumours that are mixtures of cell types, and genes that follow a planted level."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from trigone.core.arrays import Floats
from trigone.io.atomic import write_text

CELL_TYPES = ("B cells", "CD4 T cells", "CD8 T cells", "NK cells", "Macrophages", "Neutrophils")
_FOLLOW_IMMUNE = np.array([0.5, 0, 0.9, 0, 0, 0])  # the change in a type's log proportion, per SD of the immune level
_MRNA = np.array([0.8, 0.8, 0.9, 1.2, 1.4, 0.5])
_MARKERS, _PLANTED = 20, 60  # genes for each cell type, and for each direction
_PLANTED_LOG2_FOLD = (0.5, 1.3)  # per SD of the planted level


@dataclass(frozen=True)
class Simulated:
    """Tables with genes down. `fractions` has each patient's true proportions of all cells."""

    counts: pd.DataFrame
    tpm: pd.DataFrame
    profiles: pd.DataFrame  # the TPM of each pure cell type
    log2_fold: pd.Series  # per SD of the planted level
    fractions: pd.DataFrame

    @property
    def signature(self) -> pd.DataFrame:
        return self.profiles.iloc[: _MARKERS * len(CELL_TYPES)]

    @property
    def scaling(self) -> pd.Series:
        return pd.Series(_MRNA, CELL_TYPES)

    def reference(self, random: np.random.Generator, replicates: int = 3) -> pd.DataFrame:
        """Samples of sorted cells, as measured on another platform."""
        cells = self.profiles[list(np.repeat(CELL_TYPES, replicates))]
        cells.columns = [f"{kind}.{number + 1}" for kind in CELL_TYPES for number in range(replicates)]
        return cells * random.lognormal(0, 0.1, cells.shape) * random.lognormal(0, 0.3, (len(cells), 1))


def simulate_expression(planted: pd.Series, immune: pd.Series, *, genes: int = 1500, seed: int = 0) -> Simulated:
    """Some genes rise with `planted` and as many fall; CD8 T and B cells rise with `immune`. Both are by patient."""
    random = np.random.default_rng([seed, 8])
    markers = _MARKERS * len(CELL_TYPES)
    names = pd.Index([f"SIM{number:0{len(str(genes))}d}" for number in range(1, genes + 1)], name="gene")
    usual, fold = random.lognormal(0, 1.6, genes), np.zeros(genes)
    usual[markers : markers + 2 * _PLANTED] = random.lognormal(-0.5, 0.7, 2 * _PLANTED)
    fold[markers : markers + 2 * _PLANTED] = random.uniform(*_PLANTED_LOG2_FOLD, (2, _PLANTED)).ravel()
    fold[markers + _PLANTED :] *= -1
    profiles = usual[:, None] * random.lognormal(0, 0.3, (genes, len(CELL_TYPES)))
    own = np.repeat(np.eye(len(CELL_TYPES)), _MARKERS, axis=0)
    profiles[:markers] = random.lognormal(0, 0.5, (markers, 1)) * (6 * own + random.uniform(0, 0.4, own.shape))
    usual[:markers] = 0.002  # tumour cells hardly express the markers
    tumour = usual[:, None] * 2 ** np.outer(fold, _standard(planted)) * random.gamma(5, 1 / 5, (genes, len(planted)))
    logits = np.outer(_standard(immune[planted.index]), _FOLLOW_IMMUNE) + random.normal(-3.2, 0.4, (len(planted), 6))
    proportions = special.softmax(np.c_[logits, np.zeros(len(planted))], axis=1)[:, :-1]
    rna = proportions * _MRNA * proportions.sum(axis=1, keepdims=True) / (proportions @ _MRNA)[:, None]
    from_immune_cells = _million(profiles) @ rna.T * random.gamma(40, 1 / 40, tumour.shape)
    mixed = from_immune_cells + _million(tumour) * (1 - rna.sum(axis=1))
    length = random.lognormal(0, 0.5, (genes, 1))
    counts = random.poisson(_million(mixed * length) * random.uniform(1, 3, len(planted)) * (1 + genes / 4000))
    return Simulated(
        pd.DataFrame(counts, names, planted.index),
        pd.DataFrame(_million(counts / length), names, planted.index),
        pd.DataFrame(_million(profiles), names, list(CELL_TYPES)),
        pd.Series(fold, names),
        pd.DataFrame(proportions, planted.index, list(CELL_TYPES)),
    )


def _standard(level: pd.Series) -> Floats:
    return ((level - level.mean()) / (level.std() or 1)).fillna(0).clip(-2.5, 2.5).to_numpy(float)


def _million(values: Floats) -> Floats:
    return 1e6 * values / values.sum(axis=0)


def write_expression(
    study: Path, planted: pd.Series, immune: pd.Series, groups: Sequence[str], *, seed: int = 0
) -> str:
    """Write simulated expression and reference files into `study`/rna. Returns the `[rna]` settings for `groups`.

    `planted` and `immune` are levels by patient, on any scale. The first patient also has normal tissue, and the
    second a shallower aliquot. `truth_genes.csv` and `truth_cells.csv` hold what was planted.
    """
    made = simulate_expression(planted, immune, seed=seed)
    random = np.random.default_rng([seed, 9])
    counts = made.counts.add_suffix("-T")
    first, second = made.counts.columns[:2]
    extra = {
        f"{first}-N": random.permutation(made.counts[first]),
        f"{second}-T2": random.binomial(made.counts[second], 0.4),
    }
    tables = {
        "counts": counts.join(pd.DataFrame(extra, counts.index)),
        "tpm": made.tpm.add_suffix("-T"),
        "signature": made.signature,
        "sorted_cells": made.reference(random),
        "scaling": made.scaling.rename("mRNA").rename_axis("cell type"),
        "truth_genes": made.log2_fold.rename("log2_fold_per_sd"),
        "truth_cells": made.fractions.rename_axis("patient"),
    }
    for name, table in tables.items():
        write_text(study / f"rna/{name}.csv", table.to_csv(float_format="%.6g", lineterminator="\n"))
    write_text(study / "rna/markers.txt", "\n".join(made.signature.index) + "\n")
    write_text(study / "rna/gene_sets.gmt", _gene_sets(made.log2_fold, random))
    missing = 'differential = false  # it needs edgepython: pip install "trigone[rna]"\n'
    return _SETTINGS.format(groups=json.dumps(list(groups)), missing="" if find_spec("edgepython") else missing)


def _gene_sets(fold: pd.Series, random: np.random.Generator) -> str:
    """In each ontology, four sets that are rich in planted genes and thirty that are drawn at random."""
    lines = []
    for ontology in ("BP", "CC", "MF"):
        for number in range(1, 35):
            kind = "rising" if number % 2 else "falling"
            if number > 4:
                kind = "random"
            pool = fold.index[fold > 0 if kind == "rising" else fold < 0]
            rich = random.choice(pool, 0 if kind == "random" else random.integers(10, 35), replace=False)
            genes = sorted({*rich, *random.choice(fold.index, random.integers(15, 70), replace=False)})
            lines.append("\t".join([f"GO{ontology}_SIMULATED_{number}", f"simulated {kind} set {number}", *genes]))
    return "\n".join(lines) + "\n"


_SETTINGS = """
[rna]
counts = "rna/counts.csv"
tpm = "rna/tpm.csv"
groups = {groups}
gene_sets = ["rna/gene_sets.gmt"]
{missing}
[rna.cibersort]
signature = "rna/signature.csv"
permutations = 100

[rna.timer]
reference = "rna/sorted_cells.csv"
genes = "rna/markers.txt"

[rna.quantiseq]
signature = "rna/signature.csv"
scaling = "rna/scaling.csv"
drop = []
"""
