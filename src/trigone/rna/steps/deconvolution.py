"""Steps that estimate immune cells from stored TPM, and test the estimates against groups and biomarkers."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from trigone import rna
from trigone.core.errors import InputError
from trigone.core.progress import Progress
from trigone.io.gene_sets import read_gene_list, read_scaling
from trigone.io.matrix import Matrix, read_matrix
from trigone.io.stored_matrix import load_matrix
from trigone.io.stored_table import read_stored
from trigone.io.table import write_table
from trigone.rna.deconvolution import Deconvolution
from trigone.rna.genes import best_names
from trigone.rna.immune import centred_ranks
from trigone.rna.settings import CibersortSettings, MethodSettings, TimerSettings


def store_estimates(
    *, out: Path, progress: Progress, tpm: Path, name: str, settings: MethodSettings, folder: Path, seed: int
) -> dict:
    """Write `<name>.csv`, and for CIBERSORT `<name>_fit.csv`. The settings' paths are relative to `folder`."""
    found = deconvolve(load_matrix(tpm), settings, folder, seed, progress)
    write_table(found.estimates.reset_index(), out / f"{name}.csv")
    failed = found.estimates.index[found.estimates.isna().any(axis="columns")]
    summary = {"used": found.genes_used, "listed": found.genes_listed, "failed": list(failed)}
    if not found.fit.empty:
        write_table(found.fit.reset_index(), out / f"{name}_fit.csv")
        summary["weak"] = int((found.fit["p"] >= 0.05).sum())
    return summary


def deconvolve(tpm: Matrix, settings: MethodSettings, folder: Path, seed: int, progress: Progress) -> Deconvolution:
    first, *others = (folder / name for name in settings.files)
    table = read_matrix(first, average_repeats=True, signature=True)
    gene_lists = others if isinstance(settings, TimerSettings) else others[1:]  # quanTIseq's first is its scaling
    listed = [gene for path in gene_lists for gene in read_gene_list(path)]
    profiles = _named(table, listed or [*tpm.symbols, *tpm.symbols.index])
    values = _named(tpm, profiles.index)
    try:
        if isinstance(settings, CibersortSettings):
            return rna.cibersort(values, profiles, permutations=settings.permutations, seed=seed, progress=progress)
        if isinstance(settings, TimerSettings):
            return rna.timer(values, profiles, listed, ignore=settings.ignore)
        return rna.quantiseq(values, profiles, read_scaling(others[0]), drop=listed)
    except InputError as error:
        raise InputError(*(f"{first.name}: {problem}" for problem in error.problems)) from None


def _named(matrix: Matrix, wanted: Iterable[str]) -> pd.DataFrame:
    values = matrix.values.copy(deep=False)
    values.index = best_names(matrix.symbols, wanted)
    return values


def store_differences(
    *, out: Path, progress: Progress, estimates: Sequence[Path], groups: Mapping[str, pd.Series], strata: pd.Series
) -> dict:
    """Write `differences.csv`, `groups.csv` and each method's `<method>_ranks.csv`."""
    tables = []
    for done, (method, table) in enumerate(_estimates(estimates).items(), 1):
        write_table(centred_ranks(table, strata).reset_index(), out / f"{method}_ranks.csv")
        for name, members in groups.items():
            compared = rna.compare_estimates(table, members, strata)
            tables.append(_with_leading_columns(compared, groups=name, method=method))
        progress("Comparing immune cells", done, len(estimates))
    write_table(pd.concat(tables), out / "differences.csv")
    rows = [(name, *pair) for name, members in groups.items() for pair in members.items()]
    write_table(pd.DataFrame(rows, columns=["groups", "patient", "group"]), out / "groups.csv")
    return {}


def store_correlations(
    *, out: Path, progress: Progress, estimates: Sequence[Path], biomarkers: pd.DataFrame, strata: pd.Series
) -> dict:
    """Write `correlations.csv`."""
    tables = [
        _with_leading_columns(rna.correlate_estimates(table, biomarkers, strata, progress=progress), method=method)
        for method, table in _estimates(estimates).items()
    ]
    write_table(pd.concat(tables), out / "correlations.csv")
    return {}


def _estimates(paths: Sequence[Path]) -> dict[str, pd.DataFrame]:
    return {path.stem: read_stored(path, "patient").set_index("patient") for path in paths}


def _with_leading_columns(table: pd.DataFrame, **keys: str) -> pd.DataFrame:
    return table.assign(**keys)[[*keys, *table]]
