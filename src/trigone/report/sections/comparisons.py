"""Biomarkers compared between sets of patients: by a yes/no endpoint, or by a grouping."""

import pandas as pd

from trigone.report.document import Document
from trigone.report.figures.spreads import medians_figure
from trigone.report.views import MOST_COHORTS, grouped, labelled, pick
from trigone.report.words import Row, interval, p_value


def add_comparisons(page: Document, name: str, table: pd.DataFrame, csv: str, featured: list[str]) -> None:
    """`table` starts with the development cohort. Without `featured`, the strongest there get the figure."""
    sizes = (table["group_n"] + table["versus_n"]).groupby(table["cohort"], sort=False).max()
    home, largest = sizes.index[0], sizes[1:][sizes[1:] > 0].nlargest(MOST_COHORTS - 1).index
    cohorts = [home, *(cohort for cohort in sizes.index[1:] if cohort in largest)]
    table = table[table["cohort"].isin(cohorts)]
    ranked = list(table[table["cohort"] == home].sort_values("p", kind="stable")["biomarker"].unique())
    drawn = table[table["group_n"] + table["versus_n"] > 0]["biomarker"].unique()
    if markers := [marker for marker in featured[:12] or ranked[:6] if marker in drawn]:
        which = (
            "Biomarkers"
            if len(markers) == len(ranked)
            else "Featured biomarkers"
            if featured
            else "The strongest biomarkers"
        )
        note = "Points are medians with distribution-free 95% intervals, which need six patients."
        if (table["test"] == "Fisher").any():
            note += " A two-valued biomarker shows the share with its higher value."
        page.figure(medians_figure(table, markers, cohorts), f"{name} medians", f"{which} by {name}.", note)
    _table(page, name, table, csv, ranked, len(cohorts) > 1)


def _table(page: Document, name: str, table: pd.DataFrame, csv: str, ranked: list[str], several: bool) -> None:
    two = table["group"].nunique() == 1

    def cells(row: Row) -> list[str]:
        sides = [f"{interval(row, 'centre', f'{side}_', None)}" for side in ("group", "versus")]
        effect = "OR " * (row["test"] == "Fisher" and not row["note"]) + interval(row, decimals=None)
        where = [*[row["cohort"]] * several, *[row["group"]] * (not two)]
        return [
            *where,
            f"{row['group_n']:,}, {row['versus_n']:,}",
            *sides,
            effect,
            p_value(row["p"]),
            p_value(row["fdr"]),
        ]

    labels = ["Biomarker", *["Cohort"] * several, *["Group"] * (not two)]
    first, second = (table["group"].iloc[0], table["versus"].iloc[0]) if two else ("Group", "The rest")
    header = [*labels, "n", f"{first}: median (95% CI)", f"{second}: median (95% CI)", "Shift (95% CI)", "p", "FDR"]
    note = "Shift is the Hodges-Lehmann estimate of the first minus the second, and p is from Wilcoxon's rank-sum test."
    if (table["test"] == "Fisher").any():
        note += " A two-valued biomarker has shares, the conditional odds ratio (OR) and Fisher's exact test instead."
    note += " FDR runs over all rows of a cohort."
    groups = labelled(grouped(pick(table), "biomarker", ranked), cells)
    page.table(f"Biomarkers by {name}.", header, groups, csv=csv, note=note, labels=len(labels))
