"""Joining the genes of a matrix to those of a signature or of gene sets."""

import re
from collections.abc import Collection, Iterable

import pandas as pd

from trigone.core.errors import InputError
from trigone.core.text import quoted
from trigone.io.gene_names import ENSEMBL

MIN_OVERLAP = 0.5
_RENAMED = {"ADRBK2": "GRK3", "FAM179A": "TOGARAM2", "SQRDL": "SQOR", "BZRAP1": "TSPOAP1"}  # former symbols in TIL10


def gene_key(name: object) -> str:
    """The form in which names are matched: upper case, without an Ensembl version, and with a former symbol updated."""
    key = str(name).upper()
    return key.partition(".")[0] if key.startswith("ENS") else _RENAMED.get(key, key)


def gene_keys(names: Iterable[object]) -> pd.Index:
    return pd.Index([gene_key(name) for name in names], name="gene", dtype=object)


def keyed(table: pd.DataFrame, how: str = "sum") -> pd.DataFrame:
    """`table` indexed by `gene_key`. Rows with the same key are aggregated by `how`."""
    table = table.set_axis(gene_keys(table.index))
    return table if table.index.is_unique else table.groupby(level=0, sort=False).agg(how)


def best_names(symbols: pd.Series, wanted: Iterable[str]) -> pd.Index:
    """The genes' identifiers (the index of `symbols`) or their symbols, whichever match more of `wanted`."""
    keys = set(gene_keys(wanted))
    named = pd.Index(symbols.where(symbols != "", symbols.index.to_series()))
    return max(named, symbols.index, key=lambda names: len(keys.intersection(gene_keys(names))))


def shared_genes(measured: pd.Index, wanted: pd.Index, what: str, cell_types: int) -> pd.Index:
    """The keys of `wanted` that are `measured`, sorted. Raises if they are too few for a fit."""
    shared = wanted.intersection(measured).sort_values()
    if len(shared) < MIN_OVERLAP * len(wanted):
        raise InputError(
            f"Only {len(shared):,} of the {len(wanted):,} genes of {what} are in the expression matrix, and at least "
            f"half must be. {why_unmatched(measured, wanted.difference(measured))}"
        )
    if len(shared) <= cell_types:
        raise InputError(f"There are {len(shared)} genes in {what} for {cell_types} cell types. It needs more genes.")
    return shared


def why_unmatched(measured: Collection[str], absent: Collection[str]) -> str:
    """The likely reason that the `absent` genes are not among the `measured` ones, and what to do."""
    ours, theirs = _kind(measured), _kind(absent)
    if ours == theirs:
        return f"It lacks {quoted(absent, 3)}. Give the whole transcriptome, of the same species."
    advice = (
        "Name a table of identifiers and symbols with `symbols`" if theirs == "symbols" else "Use a file with those"
    )
    return f"The matrix has {ours} ({quoted(list(measured)[:1])}), not {theirs} ({quoted(list(absent)[:1])}). {advice}."


def _kind(names: Collection[str]) -> str:
    for kind, pattern in {"Ensembl identifiers": ENSEMBL, "numbers": r"\d+"}.items():
        if 2 * sum(bool(re.fullmatch(pattern, name)) for name in names) > len(names):
            return kind
    return "symbols"
