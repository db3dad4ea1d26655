from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from trigone import spatial
from trigone.core.errors import InputError
from trigone.spatial.graphs import nearest_graph, radius_graph
from trigone.spatial.permutation import calls, p_values


def plain_count(graph, labels, a, b, method):
    around = (graph[labels == a][:, labels == b]).sum(axis=1)
    if method == "patch":
        return (around >= 2).mean()
    return around.mean() if method == "classic" else around.sum() / max((around > 0).sum(), 1)


@pytest.mark.parametrize("method", ["classic", "histocat", "patch"])
def test_p_values_are_those_of_every_arrangement(method):
    xy, labels = np.random.default_rng(1).random((7, 2)), np.array(list("aaabbcc"))
    graph, arrangements = nearest_graph(xy, 3).toarray(), [np.array(each) for each in set(permutations(labels))]
    for row in spatial.interactions(xy, labels, k=3, permutations=20_000, method=method, patch_size=2).itertuples():
        everyone = np.array([plain_count(graph, each, row.from_label, row.to_label, method) for each in arrangements])
        assert row.count == pytest.approx(plain_count(graph, labels, row.from_label, row.to_label, method))
        assert row.p_greater == pytest.approx((everyone >= row.count - 1e-9).mean(), abs=0.015)
        assert row.p_less == pytest.approx((everyone <= row.count + 1e-9).mean(), abs=0.015)


def test_neither_the_order_of_cells_nor_their_names_matter():
    random = np.random.default_rng(0)
    xy, labels = np.argwhere(np.ones((15, 15))), random.integers(0, 3, 225)  # a grid, so distances tie
    first, order = spatial.interactions(xy, labels, k=6, permutations=200), random.permutation(225)
    second = spatial.interactions(xy[order], 2 - labels[order], k=6, permutations=200)
    assert np.array_equal(first.iloc[:, 2:], second.iloc[::-1, 2:])
    assert not first.equals(spatial.interactions(xy, labels, k=6, permutations=200, seed=1))


def test_planted_attraction_and_avoidance():
    xy = np.random.default_rng(0).random((400, 2))
    table = spatial.interactions(xy, np.where(xy[:, 0] < 0.5, "left", "right"))
    assert list(calls(table)) == [1, -1, -1, 1]
    assert table["p_greater"].min() == 1 / 1001


def test_absent_types_one_cell_and_no_cells():
    table = spatial.interactions([[0, 0]], pd.Categorical(["a"], ["a", "b"]))
    assert table.iloc[0, 2:].tolist() == [0, 1, 1]
    assert table.iloc[1:, 2:].isna().all(axis=None) and calls(table).iloc[1:].isna().all()
    assert spatial.interactions([], []).empty
    for xy, labels in (([[0, 0]], ["a", "b"]), ([[0, np.nan]], ["a"]), ([[0, 0]], [None])):
        with pytest.raises(InputError):
            spatial.interactions(xy, labels)


def by_image(cells, group, graph, **options):
    labels = pd.Categorical(cells["cell_type"])
    tables = {
        name: spatial.interactions(xy, labels[rows], graph=graph(xy), patch_size=3, **options)
        for name, rows in cells.groupby(group).indices.items()
        for xy in [cells[["x", "y"]].to_numpy()[rows]]
    }
    return pd.concat(tables, names=["group_by"]).reset_index(0).set_index(["group_by", "from_label", "to_label"])


GRAPHS = {
    "knn5": lambda xy: nearest_graph(xy, 5),
    "knn20": lambda xy: nearest_graph(xy, 20),
    "expansion10": lambda xy: radius_graph(xy, 10),
}


@pytest.fixture(scope="module")
def cohorts(shared):
    keren = pd.read_csv(shared / "data/imc/keren_tnbc/cells.csv.gz").query("patient in (1, 3, 5)")
    return {"pancreas": (pd.read_csv(shared / "data/imc/pancreas_imc/cells.csv"), "image"), "keren": (keren, "patient")}


@pytest.mark.parametrize("name", ["pancreas", "keren"])
def test_counts_against_imcrtools(shared, cohorts, name):
    expected = pd.read_csv(
        next(shared.glob(f"reference/imc/imcrtools/{name}_count_interactions.csv*")), index_col=[2, 3, 4]
    )
    for (graph, method), rows in expected.groupby(["graph", "method"]):
        found = by_image(*cohorts[name], GRAPHS[graph], method=method, permutations=1)
        assert np.allclose(found["count"][rows.index], rows["ct"], rtol=1e-12, equal_nan=True)


def test_the_p_formula_against_imcrtools(shared):
    expected = pd.read_csv(shared / "reference/imc/imcrtools/pancreas_test_interactions_with_samples.csv.gz")
    expected = expected.dropna(subset="ct")
    greater, less = p_values(expected["ct"].to_numpy(), [expected.filter(like="iter_").to_numpy().T])
    assert np.allclose(greater, expected["p_gt"]) and np.allclose(less, expected["p_lt"])
    assert list(calls(pd.DataFrame({"p_greater": greater, "p_less": less}))) == list(expected["sigval"])


def test_calls_against_imcrtools(shared, cohorts):
    expected = pd.read_csv(shared / "reference/imc/imcrtools/keren_test_interactions.csv.gz", index_col=[0, 1, 2])
    found = calls(by_image(*cohorts["keren"], GRAPHS["knn20"]))[expected.index]
    assert found.isna().equals(expected["sigval"].isna())
    assert (found == expected["sigval"])[found.notna()].mean() > 0.96  # both are random
