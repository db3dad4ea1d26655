"""Gene expression: the samples, each comparison of groups, and the methods."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from trigone.core.text import counted, listed
from trigone.io.stored_table import read_stored
from trigone.render.document import Document
from trigone.render.formatting import percent, when
from trigone.rna.comparison import Comparison
from trigone.rna.report.genes import add_genes
from trigone.rna.report.immune import Immune
from trigone.rna.settings import SET_SIZES, RnaSettings


def add_expression(
    page: Document,
    *,
    results: Path,
    settings: RnaSettings,
    read: Mapping[str, Any],
    methods: Mapping[str, Mapping[str, Any]],
    comparisons: Sequence[Comparison],
    correlated: bool,
    strata: Sequence[str],
) -> None:
    """`read` and `methods` are steps' summaries. `strata` names what every analysis allows for."""
    folder = results / "rna"
    page.section("Gene expression")
    _samples(page, folder, read)
    immune = Immune(page, folder, methods, settings.fdr, strata)
    immune.add_estimates(compared=any(each.low + each.high for each in comparisons))
    if not comparisons:
        page.text("No groups are compared: the settings name no model or biomarker for that.", style="note")
    elif not settings.tests_genes:
        why = "there are no counts" if settings.differential else "it is turned off in the settings"
        page.text(f"Differential expression is left out: {why}.", style="note")
    for comparison in comparisons:
        page.section(f"Expression by {comparison.name}", level=3)
        if comparison.note:
            page.text(f"The comparison is {comparison.note}.", style="note")
            continue
        page.text(comparison.definition, f"With expression: {comparison.low:,} low and {comparison.high:,} high.")
        if comparison.genes:
            add_genes(page, folder / "groups" / comparison.slug, comparison, settings)
        immune.add_differences(comparison)
    if correlated:
        immune.add_correlations()
    page.section("Methods for gene expression", "assay", level=3)
    tested = any(comparison.genes for comparison in comparisons)
    page.text(*_sample_methods(settings), *(_gene_methods(settings) if tested else ()))
    page.text(*_immune_methods(settings, strata, compared=bool(comparisons), correlated=correlated))


def _samples(page: Document, folder: Path, read: Mapping[str, Any]) -> None:
    page.csv("rna_samples", samples := read_stored(folder / "samples.csv", "sample", "patient", "batch", "reason"))
    unused, genes = samples[samples["reason"] != ""], counted(next(iter(read["genes"].values())), "gene")
    page.text(
        f"Of {counted(len(samples), 'sample')} with {genes}, {len(samples) - len(unused):,} were used, one for each",
        "patient. These analyses describe associations, and do not show that one thing causes another.",
    )
    page.text(*read["notes"], style="note")
    if len(unused):
        rows = [[(why, listed(own["sample"], 2), f"{len(own):,}")] for why, own in unused.groupby("reason", sort=False)]
        page.table("Samples left out.", ["Reason", "Samples"], ["Number"], rows, csv="rna_samples")


def _sample_methods(settings: RnaSettings) -> Iterator[str]:
    yield from when(settings.gdc, "Unstranded counts and TPM were those of the GDC’s STAR workflow.")
    yield "Each patient gave one sample of the primary tumour. Among aliquots, one not fixed in formalin came first,"
    yield "then the first vial of a TCGA barcode, then the one with most reads."


def _gene_methods(settings: RnaSettings) -> Iterator[str]:
    yield "Differential expression followed edgeR 3 (Chen, Lun and Smyth, 2016), through edgePython: filtering by"
    yield "expression, TMM normalisation, a trend of dispersions estimated with the design, and the quasi-likelihood"
    yield f"F test. A gene was called with a Benjamini-Hochberg FDR under {percent(settings.fdr)} and an absolute log2"
    yield f"fold change over {settings.min_log2_fold:g}."
    if settings.gene_sets:
        yield f"The sets of {listed((Path(name).name for name in settings.gene_sets), 20)} were tested for those genes,"
        yield "up and down together, by the one-sided hypergeometric test. The universe was the"
        yield "tested genes that the ontology annotates." if settings.universe == "tested" else "ontology’s genes."
        yield f"The FDR ran within each ontology over all sets with {SET_SIZES[0]} to {SET_SIZES[1]} genes of the"
        yield "universe, including those without a hit."


def _immune_methods(settings: RnaSettings, strata: Sequence[str], *, compared: bool, correlated: bool) -> Iterator[str]:
    if not settings.methods:
        return
    yield "Immune cells were estimated from TPM by Trigone’s own implementation of each published method."
    if method := settings.cibersort:
        yield f"CIBERSORT’s (Newman et al., 2015) used {Path(method.signature).name}, with linear ν-support vector"
        yield "regression at ν = 0.25, 0.5 and 0.75, and no quantile normalisation."
        yield from when(
            method.permutations, f"Its p-values came from {counted(method.permutations, 'random mixture')}."
        )
    if timer := settings.timer:
        yield f"TIMER’s (Li et al., 2016) joined the tumours to {Path(timer.reference).name} by ComBat, then fitted"
        yield f"least squares with positive weights on the genes of {Path(timer.genes).name}."
    if quantiseq := settings.quantiseq:
        signature, _, *dropped = (Path(name).name for name in quantiseq.files)
        without = f" without the genes of {listed(dropped)}" if dropped else ""
        yield f"quanTIseq’s (Finotello et al., 2019) fitted constrained least squares on {signature}{without}, scaled"
        yield "for each cell type’s mRNA."
    if compared:
        test = f"van Elteren’s rank test, stratified by {listed(strata)}" if strata else "Wilcoxon’s rank-sum test"
        yield f"Groups were compared by {test}, with the FDR over each method’s cell types."
    if correlated:
        yield f"Correlations are Spearman’s{f', on ranks within each {listed(strata)}' if strata else ''}, with the FDR"
        yield "over each method’s pairs of a biomarker and a cell type."
