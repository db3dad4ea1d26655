"""The genes that differ between two groups, and their gene sets."""

from pathlib import Path

import pandas as pd

from trigone.core.text import counted, listed
from trigone.io.stored_table import read_stored
from trigone.render.document import Document
from trigone.render.formatting import fixed, number, percent, when
from trigone.rna.comparison import Comparison
from trigone.rna.report.gene_figures import bubble_figure, volcano_figure
from trigone.rna.settings import RnaSettings

_GENES, _TERMS = 50, 10  # on the page; the files have them all


def add_genes(page: Document, folder: Path, comparison: Comparison, settings: RnaSettings) -> None:
    found, name, csv = comparison.genes, comparison.name, f"rna_genes_{comparison.slug}"
    if found["note"]:
        page.text(f"Differential expression is {found['note']}.", style="note")
        return
    page.csv(csv, genes := read_stored(folder / "genes.csv", "gene", "symbol", "direction"))
    genes["name"] = genes["symbol"].where(genes["symbol"] != "", genes["gene"])
    rule = f"FDR under {percent(settings.fdr)} and an absolute log2 fold change over {settings.min_log2_fold:g}"
    page.text(
        f"Of {counted(found['tested'], 'expressed gene')} in {counted(found['patients'], 'patient')},",
        f"{found['up']:,} were higher and {found['down']:,} lower in the high group, with {rule}.",
        *when(found["adjusted"], f"The comparison is adjusted for {listed(found['adjusted'], 50)}."),
    )
    figure, note = volcano_figure(genes, settings.fdr, settings.min_log2_fold), "Dashed lines are the thresholds."
    page.figure(figure, f"rna volcano {comparison.slug}", f"Differential expression by {name}.", note)
    if len(called := genes[genes["direction"] != ""].head(_GENES)):
        rows = [
            [(gene["name"], fixed(gene["log2_fold"], 2), fixed(gene["log2_cpm"], 1), *_tested(gene))]
            for _, gene in called.iterrows()
        ]
        columns = ["log2 fold change", "Mean log2 CPM", "p", "FDR"]
        page.table(f"The genes that differ most surely by {name}.", ["Gene"], columns, rows, csv=csv, open_rows=10)
    if found["ontologies"]:
        _terms(page, folder, comparison, settings.fdr)


def _terms(page: Document, folder: Path, comparison: Comparison, fdr: float) -> None:
    name, csv = comparison.name, f"rna_terms_{comparison.slug}"
    page.csv(csv, terms := read_stored(folder / "terms.csv", "ontology", "term", "description", "genes"))
    if not comparison.genes["up"] + comparison.genes["down"]:
        page.text("With no differential gene, no gene set can be enriched.")
        return
    passed = terms.loc[terms["fdr"] < fdr, "ontology"].value_counts()
    page.text(
        f"Gene sets were tested for those genes, at FDR under {percent(fdr)}.",
        *(
            f"{title}: {passed.get(title, 0):,} of {counted(own['terms'], 'set')} enriched ({own['chosen']:,} of the"
            f" genes, in a universe of {own['universe']:,})."
            for title, own in comparison.genes["ontologies"].items()
        ),
    )
    if not (
        best := {title: own.head(_TERMS) for title, own in terms.query("hits > 0").groupby("ontology", sort=False)}
    ):
        return
    note = f"The {_TERMS} sets of each ontology with the smallest p. Open circles do not pass the FDR."
    page.figure(bubble_figure(best, fdr), f"rna gene sets {comparison.slug}", f"Gene sets by {name}.", note)
    groups = [
        [
            (
                "" if place else title,
                term["description"],
                f"{term['hits']:.0f} of {term['size']:.0f}",
                f"{term['hits_up']:.0f}",
                *_tested(term),
            )
            for place, (_, term) in enumerate(own.iterrows())
        ]
        for title, own in best.items()
    ]
    columns = ["Differential", "Higher in high", "p", "FDR"]
    page.table(f"Gene sets by {name}.", ["Ontology", "Set"], columns, groups, csv=csv, open_rows=0)


def _tested(row: pd.Series) -> tuple[str, str]:
    """Among thousands of tests, "<0.001" would tell no row from the next."""
    return number(row["p"], 2), number(row["fdr"], 2)
