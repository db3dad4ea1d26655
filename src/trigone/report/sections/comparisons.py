"""Biomarkers compared between sets of patients: by a yes/no endpoint, or by a grouping."""

import pandas as pd

from trigone.render.document import Document
from trigone.render.formatting import Row, interval, p_value, sentences, when
from trigone.report.figures.spreads import medians_figure
from trigone.report.views import grouped, labelled, largest, pick


def add_comparisons(page: Document, name: str, table: pd.DataFrame, csv: str, featured: list[str]) -> None:
    """`table` starts with the development cohort. Without `featured`, the strongest there get the figure."""
    size = table["group_n"] + table["versus_n"]
    cohorts = largest(size.groupby(table["cohort"], sort=False).max().to_dict())
    table = table[table["cohort"].isin(cohorts)]
    ranked = list(table[table["cohort"] == cohorts[0]].sort_values("p", kind="stable")["biomarker"].unique())
    measured = set(table["biomarker"][size[table.index] > 0])
    if markers := [marker for marker in featured[:12] or ranked[:6] if marker in measured]:
        which = "" if len(markers) == len(ranked) else f": {len(markers)} of {len(ranked)}"
        note = sentences(
            *when(which, "These are the featured ones." if featured else "These differ most in development."),
            "Points are medians with distribution-free 95% intervals, which need six patients.",
            *when("Fisher" in set(table["test"]), "A two-valued biomarker shows the share with its higher value."),
        )
        page.figure(medians_figure(table, markers, cohorts), f"{name} medians", f"Biomarkers by {name}{which}.", note)
    comparisons_table(page, name, table, csv, ranked)


def comparisons_table(page: Document, name: str, table: pd.DataFrame, csv: str, ranked: list[str]) -> None:
    cohorts, levels = table["cohort"].nunique() > 1, table["group"].nunique() > 1

    def cells(row: Row) -> list[str]:
        where = [*when(cohorts, row["cohort"]), *when(levels, row["group"])]
        sides = [interval(row, "centre", f"{side}_", None) for side in ("group", "versus")]
        effect = sentences(*when(row["test"] == "Fisher" and not row["note"], "OR"), interval(row, decimals=None))
        tests = p_value(row["p"]), p_value(row["fdr"])
        return [*where, f"{row['group_n']:,} / {row['versus_n']:,}", *sides, effect, *tests]

    labels = ["Biomarker", *when(cohorts, "Cohort"), *when(levels, "Group")]
    first, second = ("Group", "The rest") if levels else (table["group"].iloc[0], table["versus"].iloc[0])
    columns = ["n", f"{first}: median (95% CI)", f"{second}: median (95% CI)", "Shift (95% CI)", "p", "FDR"]
    fisher = "A two-valued biomarker has shares, the conditional odds ratio (OR) and Fisher's exact test instead."
    note = sentences(
        "Shift is the Hodges-Lehmann estimate of the first minus the second, and p is from Wilcoxon's rank-sum test.",
        *when("Fisher" in set(table["test"]), fisher),
        "FDR runs over all rows of a cohort.",
    )
    groups = labelled(grouped(pick(table), "biomarker", ranked), cells)
    page.table(f"Biomarkers by {name}.", labels, columns, groups, csv=csv, note=note)
