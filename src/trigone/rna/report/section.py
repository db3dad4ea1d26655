"""Gene expression: the samples, each comparison of groups, and the methods."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from trigone.core.text import counted, listed
from trigone.io.stored_table import read_stored
from trigone.render.document import Document
from trigone.render.formatting import percent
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
    """`read` and `methods` are steps' summaries. `strata` names the variables that every analysis allows for."""
    folder = results / "rna"
    page.section("Gene expression")
    _samples(page, folder, read)
    immune = Immune(page, folder, methods, settings.fdr, strata)
    immune.add_estimates(compared=any(each.low + each.high for each in comparisons))
    if not comparisons:
        page.text("No groups were compared: the settings name no model or biomarker to group by.", style="note")
    elif not settings.tests_genes:
        why = "there are no counts" if settings.differential else "it is turned off in the settings"
        page.text(f"Differential expression was not analysed: {why}.", style="note")
    for comparison in comparisons:
        page.section(f"Expression by {comparison.name}", level=3)
        if comparison.note:
            page.text(f"The comparison is {comparison.note}.", style="note")
            continue
        sizes = f"{comparison.low:,} low and {comparison.high:,} high"
        page.text(comparison.definition, f"Among patients with expression data, the group sizes were {sizes}.")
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
    samples = read_stored(folder / "samples.csv", "sample", "patient", "batch", "reason")
    page.csv("rna_samples", samples)
    unused = samples[samples["reason"] != ""]
    genes = counted(next(iter(read["genes"].values())), "gene")
    page.text(
        f"Of {counted(len(samples), 'sample')} with {genes}, {len(samples) - len(unused):,} were used, one for each",
        "patient. These analyses describe associations, and do not establish causation.",
    )
    page.text(*read["notes"], style="note")
    if len(unused):
        rows = [[(why, f"{len(own):,}")] for why, own in unused.groupby("reason", sort=False)]
        page.table("Excluded samples.", ["Reason"], ["Number"], rows, csv="rna_samples")


def _sample_methods(settings: RnaSettings) -> Iterator[str]:
    if settings.gdc:
        yield "Unstranded counts and TPM were taken from the GDC’s STAR workflow."
    yield "One sample of the primary tumour was used for each patient. Among several aliquots, preference went to one"
    yield "that was not formalin-fixed, then to the first vial or replicate, and among libraries of one aliquot to"
    yield "the one with the most reads."


def _gene_methods(settings: RnaSettings) -> Iterator[str]:
    yield "Differential expression was analysed by the methods of edgeR 3 (Chen, Lun and Smyth, 2016), using"
    yield "edgePython: filtering by expression, TMM normalisation, trended dispersions estimated with the design"
    yield "matrix, and the quasi-likelihood F test. A gene was considered differentially expressed if its"
    yield f"Benjamini-Hochberg false discovery rate (FDR) was below {percent(settings.fdr)} and its absolute log2 fold"
    yield f"change was above {settings.min_log2_fold:g}."
    if settings.gene_sets:
        files = listed((Path(name).name for name in settings.gene_sets), 20)
        background = "the tested genes" if settings.universe == "tested" else "all genes"
        yield f"The gene sets in {files} were tested for enrichment in these genes, up- and downregulated together, by"
        yield f"the one-sided hypergeometric test. The background was {background} annotated in the ontology."
        yield f"The FDR was calculated within each ontology, over all sets with {SET_SIZES[0]} to {SET_SIZES[1]}"
        yield "background genes, including sets with no differentially expressed gene."


def _immune_methods(settings: RnaSettings, strata: Sequence[str], *, compared: bool, correlated: bool) -> Iterator[str]:
    if not settings.methods:
        return
    yield "Immune infiltration was estimated from TPM, using Trigone’s own implementation of each published method."
    if cibersort := settings.cibersort:
        yield f"The CIBERSORT method (Newman et al., 2015) used the signature {Path(cibersort.signature).name}, with"
        yield "linear ν-support vector regression at ν = 0.25, 0.5 and 0.75, and no quantile normalisation."
        if cibersort.permutations:
            yield f"Its p-values were based on {counted(cibersort.permutations, 'random mixture')}."
    if timer := settings.timer:
        yield "For the TIMER method (Li et al., 2016), the tumours were batch-corrected together with"
        yield f"{Path(timer.reference).name} by ComBat, and then fitted by least squares with positive weights on the"
        yield f"genes in {Path(timer.genes).name}."
    if quantiseq := settings.quantiseq:
        signature, _, *dropped = (Path(name).name for name in quantiseq.files)
        without = f" (without the genes in {listed(dropped)})" if dropped else ""
        yield "The quanTIseq method (Finotello et al., 2019) used constrained least squares on the signature"
        yield f"{signature}{without}, with scaling for the mRNA content of each cell type."
    if compared:
        test = f"van Elteren’s rank test, stratified by {listed(strata)}" if strata else "the Wilcoxon rank-sum test"
        yield f"Groups were compared by {test}. The FDR was calculated over the cell types of each method."
    if correlated:
        within = f", on ranks within each {listed(strata)}" if strata else ""
        yield f"Correlations were measured by Spearman’s coefficient{within}. For each method, the FDR was calculated"
        yield "over all pairs of a biomarker and a cell type."
