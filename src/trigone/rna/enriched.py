"""Over-representation of gene sets among chosen genes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from trigone import stats
from trigone.io.gene_sets import GeneSet
from trigone.rna.genes import gene_key
from trigone.rna.settings import SET_SIZES


@dataclass(frozen=True)
class Enrichment:
    """`terms` has every set that was tested, by rising p.

    `fdr` runs over them all. `fdr_hit_terms` runs over those with a hit, as many tools have it, and is too small.
    """

    terms: pd.DataFrame
    universe: int  # genes that are in any set, and that could have been chosen
    chosen: int  # of those


def enrichment(
    chosen: Iterable[str],
    sets: Sequence[GeneSet],
    universe: Iterable[str] | None = None,
    *,
    sizes: tuple[int, int] = SET_SIZES,
) -> Enrichment:
    """The one-sided hypergeometric test of each of one ontology's `sets` that has a size within `sizes`.

    Only genes of `universe` count, which should be those that were tested. Without it, all annotated genes do.
    """
    key = cache(gene_key)
    members = [set(map(key, each.genes)) for each in sets]
    if universe is not None:
        possible = set(map(key, universe))
        members = [genes & possible for genes in members]
    annotated = set().union(*members)
    spelled = {key(name): str(name) for name in chosen if key(name) in annotated}
    rows = [
        (each.term, each.description, len(genes), len(hits), " ".join(sorted(spelled[hit] for hit in hits)))
        for each, genes in zip(sets, members, strict=True)
        if sizes[0] <= len(genes) <= sizes[1]
        for hits in [genes & spelled.keys()]
    ]
    terms = pd.DataFrame(rows, columns=["term", "description", "size", "hits", "genes"])
    size, hits = terms["size"].to_numpy(int), terms["hits"].to_numpy(int)
    p = hypergeom.sf(hits - 1, len(annotated), size, len(spelled))
    share = hits / max(len(spelled), 1)
    terms = terms.assign(share=share, fold=share * len(annotated) / size, p=p, fdr=stats.fdr(p))
    terms["fdr_hit_terms"] = stats.fdr(np.where(hits > 0, p, np.nan))
    terms["genes"] = terms.pop("genes")
    return Enrichment(terms.sort_values(["p", "term"], ignore_index=True), len(annotated), len(spelled))
