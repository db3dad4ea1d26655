"""What an ensemble is made of: its members, the search that chose them, and the features that they rely on."""

import pandas as pd

from trigone.render.document import Document
from trigone.render.formatting import Row, fixed, sentences, when
from trigone.report.figures.ensemble import MOST_BARS, MOST_NODES, importance_figure, overlap_figure, tree_figure
from trigone.report.views import grouped, pick
from trigone.risk.models.record import ModelRecord

_DIRECTIONS = {1: "↑", -1: "↓", 0: "●"}


def add_ensemble(page: Document, fit: ModelRecord) -> None:
    if (members := fit.tables.get("ensemble_members")) is None:
        return
    rows = [
        [[f"{r['member']}. {r['name']}", r["setting"], str(r["features"]), str(r["important"])]] for r in pick(members)
    ]
    title, note = f"The members of the final model “{fit.name}”.", "Settings have scikit-learn's names and meanings."
    page.table(title, ["Member", "Setting"], ["Features", "Important"], rows, csv="model_ensemble_members", note=note)
    if (search := fit.tables.get("ensemble_search")) is not None:
        _search(page, fit.name, search, members)
    names = dict(zip(members["member"], members["name"], strict=True))
    _importance(page, fit.name, fit.tables["ensemble_importance"], names)
    for member, nodes in fit.tables["ensemble_tree"].groupby("member") if "ensemble_tree" in fit.tables else ():
        note = sentences(
            "Follow the rules that hold down to a filled leaf. A missing value counts as the training mean.",
            "Counts and shares are of the training patients whose outcome is known, so they flatter the tree.",
            *when(len(nodes) > MOST_NODES, "The deepest levels are only in tables/model_ensemble_tree.csv."),
        )
        page.figure(tree_figure(nodes), f"{fit.name} tree", f"Member {member} of “{fit.name}”: {names[member]}.", note)


def _search(page: Document, name: str, search: pd.DataFrame, members: pd.DataFrame) -> None:
    chosen = {(row["sets"], row["learner"]) for row in pick(members)}

    def cell(row: Row) -> str:
        return f"{'★ ' * ((row['sets'], row['learner']) in chosen)}{fixed(row['auc'], 2)} ± {fixed(row['sd'], 2)}"

    rows = [[[sets, *map(cell, found)]] for sets, found in grouped(pick(search), "sets").items()]
    note = sentences(
        "Mean AUC ± standard deviation over the two outer folds of the search in all development patients; ★ marks a",
        "member. The best of so many figures is optimistic, and the out-of-fold figures above repeat this search.",
    )
    learners = [learner[0].upper() + learner[1:] for learner in search["learner"].unique()]
    page.table(f"The search for “{name}”.", ["Feature sets"], learners, rows, csv="model_ensemble_search", note=note)


def _importance(page: Document, name: str, table: pd.DataFrame, members: dict[int, str]) -> None:
    if not table["importance"].any():
        page.text("No member uses any feature.", style="caution")
        return
    note = sentences(
        f"Up to {MOST_BARS} features for each member. One matters, and is filled, from the dashed line on: twice the",
        "mean importance, or twice the median for an SVM. Importance is the standardised coefficient of a linear",
        "member, the decrease in the Gini index of trees, the mean steepness of a radial SVM, and Relief's weight for",
        "neighbours. It describes this fit, is shared among correlated features, and is no test of association.",
    )
    page.figure(importance_figure(table, members), f"{name} importance", f"Feature importance in “{name}”.", note)
    if not len(important := table[table["important"]]):
        return
    note = "Each bar counts the features that matter to exactly the members marked under it."
    page.figure(overlap_figure(table, members), f"{name} overlap", f"Overlap between the members of “{name}”.", note)
    ranked = sorted(grouped(pick(important), "feature").values(), key=lambda rows: -len(rows))
    rows = []
    for found in ranked:
        marks = {row["member"]: _DIRECTIONS[row["direction"]] for row in found}
        rows.append([[found[0]["feature"], found[0]["set"], *(marks.get(member, "") for member in members)]])
    note = "↑ A higher value means higher risk. ↓ It means lower risk. ● The member gives it no single direction."
    title, columns = f"The features that matter to “{name}”.", [f"Member {member}" for member in members]
    page.table(title, ["Feature", "Set"], columns, rows, csv="model_ensemble_importance", note=note, open_rows=12)
