"""Digests recognise the training patients, and nobody else."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trigone.core.errors import ModelError
from trigone.risk.models.fingerprints import TRAINING, Fingerprints, ImageContent, read_fingerprints

COLUMNS = {
    "age": lambda random, n: random.integers(45, 90, n),
    "binary": lambda random, n: random.integers(2, size=n),
    "one decimal": lambda random, n: random.normal(size=n).round(1),
    "three decimals": lambda random, n: random.normal(size=n).round(3),
    "mostly zero": lambda random, n: random.random(n) * (random.random(n) < 0.3),
    "mostly missing": lambda random, n: np.where(random.random(n) < 0.3, random.random(n), np.nan),
    "small fraction": lambda random, n: random.integers(9, size=n) / random.integers(8, 14, n),
    "precise": lambda random, n: random.lognormal(size=n),
}


def table_of(kinds, n, seed, prefix="P"):
    random = np.random.default_rng(seed)
    columns = {f"{kind} {i}": COLUMNS[kind](random, n) for i, kind in enumerate(kinds)}
    return pd.DataFrame(columns, [f"{prefix}{i}" for i in range(n)], dtype=float)


@given(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=6), st.sampled_from([12, 30, 200]))
def test_other_patients_never_match_and_the_recognisable_always_do(kinds, n):
    training = table_of(kinds, n, 0)
    stored = Fingerprints.of([], [training], [])
    assert not stored.by_inputs([table_of(kinds, 1000, 1)])
    assert len(stored.by_inputs([training.set_axis(range(n)).iloc[::-1, ::-1]])) == stored.recognisable


def test_columns_that_repeat_one_coarse_value_identify_nobody():
    def repeated(n, seed):
        x = table_of(["three decimals"], n, seed).iloc[:, 0]
        return pd.DataFrame({"x": x, "exp": np.exp(x), "minus": 1 - x / 3, "cube": x**3})

    assert not Fingerprints.of([], [repeated(60, 0)], []).by_inputs([repeated(1000, 1)])


def test_a_corrected_value_and_a_spreadsheets_rounding_hide_nobody():
    training = table_of(["precise"] * 9, 50, 0)
    changed = training.map(lambda value: float(f"{value:.10g}"))
    changed.iloc[:, 0] = 0.5
    assert Fingerprints.of([], [training], []).by_inputs([changed]) == set(training.index)


def test_coarse_tables_count_together_but_not_alone():
    tables = [table_of(["three decimals"] * 2, 100, 0), table_of(["age"], 100, 1)]
    assert [Fingerprints.of([], [table], []).recognisable for table in tables] == [0, 0]
    assert Fingerprints.of([], tables, []).recognisable > 50


def test_a_slide_is_known_whatever_its_outline_but_a_core_only_by_its_own():
    training = [
        ImageContent("a", "slide", "outline", False),
        ImageContent("b", "array", "A1", True),
        ImageContent("c", "shared", "left", True),
        ImageContent("d", "shared", "right", True),
    ]
    new = [
        ImageContent("1", "slide", "", False),
        ImageContent("2", "array", "A1", True),
        ImageContent("3", "array", "A2", True),
        ImageContent("4", "shared", "right", False),
        ImageContent("5", "shared", "middle", False),
        ImageContent("a", "another slide", "outline", False),
    ]
    assert Fingerprints.of([], [], training).by_images(new) == {"1", "2", "4"}


def test_a_damaged_or_foreign_file_is_refused(tmp_path):
    assert read_fingerprints(tmp_path, "own") is None
    (tmp_path / TRAINING).write_text(Fingerprints.of(["other"], [], []).model_dump_json())
    with pytest.raises(ModelError, match="another model's"):
        read_fingerprints(tmp_path, "own")
    (tmp_path / TRAINING).write_text("")
    with pytest.raises(ModelError, match=r"damaged training\.json"):
        read_fingerprints(tmp_path, "own")
