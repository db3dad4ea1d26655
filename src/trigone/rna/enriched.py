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
    """The result of `enrichment`, which describes the fields."""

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
    """Test gene sets for over-representation among chosen genes, by the one-sided hypergeometric test.

    Case and Ensembl version numbers are ignored in gene names.

    Parameters
    ----------
    chosen : iterable of str
        The genes of interest, such as the differentially expressed genes.
    sets : sequence of GeneSet
        The gene sets of one ontology, as read by `trigone.io.gene_sets.read_gmt`.
    universe : iterable of str, optional
        The background genes, which should be all those that were tested. Other genes are ignored. By default the
        background is every gene in `sets`.
    sizes : tuple of int, default (10, 500)
        The smallest and the largest set to test, counted in genes of the background.

    Returns
    -------
    Enrichment
        `terms` has a row for each tested set, in ascending order of p. Its columns are `term`, `description`, `size`,
        `hits` (chosen genes in the set), `share` (hits as a proportion of the chosen genes), `fold` (fold enrichment),
        `p`, `fdr`, `fdr_hit_terms` and `genes` (the hits, separated by spaces). `fdr` is the Benjamini-Hochberg
        adjustment over all tested sets. `fdr_hit_terms` counts only sets with a hit, as many tools do, and is too
        small. `universe` is the number of background genes that are in any set, and `chosen` is the number of chosen
        genes among them.

    Examples
    --------
    >>> sets = read_gmt("go_bp.gmt")["Biological process"]
    >>> terms = rna.enrichment(significant.index, sets, universe=genes.index).terms
    """
    key = cache(gene_key)
    members = [set(map(key, each.genes)) for each in sets]
    if universe is not None:
        possible = set(map(key, universe))
        members = [genes & possible for genes in members]
    annotated = set().union(*members)
    spelled = {key(name): str(name) for name in chosen if key(name) in annotated}
    rows = []
    for each, genes in zip(sets, members, strict=True):
        if sizes[0] <= len(genes) <= sizes[1]:
            names = sorted(spelled[gene] for gene in genes & spelled.keys())
            rows.append((each.term, each.description, len(genes), len(names), " ".join(names)))
    terms = pd.DataFrame(rows, columns=["term", "description", "size", "hits", "genes"])
    size, hits = terms["size"].to_numpy(int), terms["hits"].to_numpy(int)
    p = hypergeom.sf(hits - 1, len(annotated), size, len(spelled))
    proportion = hits / max(len(spelled), 1)
    terms = terms.assign(share=proportion, fold=proportion * len(annotated) / size, p=p, fdr=stats.fdr(p))
    terms["fdr_hit_terms"] = stats.fdr(np.where(hits > 0, p, np.nan))
    terms["genes"] = terms.pop("genes")
    return Enrichment(terms.sort_values(["p", "term"], ignore_index=True), len(annotated), len(spelled))
