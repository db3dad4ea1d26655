"""Biomarkers compared between groups of patients: by a binary endpoint, or by a grouping."""

import pandas as pd

from trigone.render.document import Document
from trigone.render.formatting import Row, interval, p_value, sentences, when
from trigone.report.figures.spreads import medians_figure
from trigone.report.views import grouped, labelled, largest, pick


def add_comparisons(page: Document, name: str, table: pd.DataFrame, csv: str, featured: list[str]) -> None:
    """`table` starts with the development cohort. The figure shows `featured`, or else the smallest p there."""
    size = table["group_n"] + table["versus_n"]
    cohorts = largest(size.groupby(table["cohort"], sort=False).max().to_dict())
    table = table[table["cohort"].isin(cohorts)]
    ranked = list(table[table["cohort"] == cohorts[0]].sort_values("p", kind="stable")["biomarker"].unique())
    measured = set(table["biomarker"][size[table.index] > 0])
    if markers := [marker for marker in featured[:12] or ranked[:6] if marker in measured]:
        which = "" if len(markers) == len(ranked) else f": {len(markers)} of {len(ranked)}"
        chosen = "are the featured biomarkers" if featured else "have the smallest p-values in the development cohort"
        binary = "For a binary biomarker, points are the proportion of patients with the higher value."
        note = sentences(
            *when(which, f"Those shown {chosen}."),
            "Points are medians with distribution-free 95% confidence intervals, which need at least six patients.",
            *when("Fisher" in set(table["test"]), binary),
        )
        page.figure(medians_figure(table, markers, cohorts), f"{name} medians", f"Biomarkers by {name}{which}.", note)
    comparisons_table(page, name, table, csv, ranked)


def comparisons_table(page: Document, name: str, table: pd.DataFrame, csv: str, ranked: list[str]) -> None:
    several_cohorts = table["cohort"].nunique() > 1
    several_groups = table["group"].nunique() > 1

    def cells(row: Row) -> list[str]:
        where = [*when(several_cohorts, row["cohort"]), *when(several_groups, row["group"])]
        sides = [interval(row, "centre", f"{side}_", None) for side in ("group", "versus")]
        effect = sentences(*when(row["test"] == "Fisher" and not row["note"], "OR"), interval(row, decimals=None))
        tests = p_value(row["p"]), p_value(row["fdr"])
        return [*where, f"{row['group_n']:,} / {row['versus_n']:,}", *sides, effect, *tests]

    labels = ["Biomarker", *when(several_cohorts, "Cohort"), *when(several_groups, "Group")]
    first, second = ("Group", "All others") if several_groups else (table["group"].iloc[0], table["versus"].iloc[0])
    columns = ["n", f"{first}: median (95% CI)", f"{second}: median (95% CI)", "Median difference (95% CI)", "p", "FDR"]
    fisher = (
        "For a binary biomarker, the table gives proportions, the conditional odds ratio (OR) and Fisher's exact test."
    )
    note = sentences(
        "The median difference is the Hodges-Lehmann estimate for the first group minus the second.",
        "P-values are from the Wilcoxon rank-sum test.",
        *when("Fisher" in set(table["test"]), fisher),
        "FDR is the p-value adjusted for the false discovery rate over all rows of a cohort.",
    )
    groups = labelled(grouped(pick(table), "biomarker", ranked), cells)
    page.table(f"Biomarkers by {name}.", labels, columns, groups, csv=csv, note=note)
