import json
import re
import shutil
from contextlib import chdir
from pathlib import Path

import oversized
import pandas as pd
import pytest
from capped import outcomes_of
from making import trigone

from trigone.core import limits
from trigone.core.errors import InputError, ModelError
from trigone.core.limits import Limit
from trigone.io import read_cell_table
from trigone.io.table import read_text_table

LIMITS = {name: limit for name, limit in vars(limits).items() if isinstance(limit, Limit)}


def test_the_page_lists_each_limit_and_no_other():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8")
    stated = re.findall(r"^\|[^|]*\| \*\*(.*?)\*\* \|", page, re.MULTILINE)
    assert sorted(stated) == sorted(map(str, LIMITS.values()))


def test_huge_inputs_are_refused_in_little_memory_and_large_ones_are_not(tmp_path):
    outcomes, tried = outcomes_of("oversized.py", tmp_path), set()
    for case, (error, message) in outcomes.items():
        kind, file = case.split()
        if (name := file.partition(".")[0]) == "fine":
            assert error == "result", (file, message)
            continue
        limit = LIMITS[name]
        assert error == {"image": "ImageError", "table": "InputError"}[kind], (file, message)
        unit, advice = map(re.escape, (limit.unit, limit.advice))
        said = rf"{file} has (at least |over )?[\d,.]+ {unit}, and the limit is {limit.most:,}( [MG]B)?\. {advice}"
        assert re.fullmatch(said, message.removeprefix("The mask ")), message
        tried.add(name)
    assert tried == LIMITS.keys() - {"MODEL_CONFIG"}


def test_a_limit_is_the_last_size_allowed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_ROWS", Limit(3, "rows", "Cut it."))
    (path := tmp_path / "a.csv").write_bytes(b"id\ra\rb\rc\r")
    assert len(read_text_table(path)) == 3
    path.write_bytes(b"id\ra\rb\rc\rd\r")
    with pytest.raises(InputError, match=r"^a\.csv has at least 4 rows, and the limit is 3\. Cut it\.$"):
        read_text_table(path)


def test_a_file_whose_start_hides_its_size_is_stopped_as_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_ROWS", Limit(1000, "rows", ""))
    (path := tmp_path / "a.csv").write_text("id\n" + "a" * 100_000 + "\nb" * 2000)
    with pytest.raises(InputError, match="the limit is 1,000"):
        read_text_table(path)


def test_a_parser_that_runs_out_of_memory_does_not_blame_the_file(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise pd.errors.ParserError("Error tokenizing data. C error: out of memory")

    monkeypatch.setattr(pd, "read_csv", fail)
    with pytest.raises(MemoryError):
        read_cell_table(oversized.text(tmp_path / "a.csv", "x,y\n1,2\n"))


def test_a_models_configuration_cannot_fill_the_memory(model, tmp_path):
    from trigone.nn.folder import ModelFolder
    from trigone.nn.networks import load_network

    folder = ModelFolder(shutil.copytree(model, tmp_path / "m"), "m")
    with pytest.raises(ModelError, match=r"The model m has .* declared for each one stored"):
        load_network(folder, "vit_tiny_patch16_224", 224, embed_dim=3 * 2**16)
    for text, words in (("[" * 10**6, "damaged"), (json.dumps("a" * 17 * limits.MB), "the limit is 16 MB")):
        (folder.path / "config.json").write_text(text)
        with pytest.raises(ModelError, match=words):
            folder.read_config()


def test_check_names_every_file_that_is_too_large(tmp_path):
    with chdir(tmp_path):
        files = {
            oversized.blank_map("map.ome.tif", 10_001): "he",
            oversized.bag("bag.h5", 10**6, 1001): "he",
            oversized.blank_tiff("wide.tif", (16, 500_001)): "mif",
            oversized.anndata("cells.h5ad", (10**9, 1)): "imc",
        }
        table = oversized.text("clinical.csv", "id\n", 257 * limits.MB)
    rows = {"patient": list("abcd"), "path": list(files), "modality": list(files.values())}
    pd.DataFrame(rows).to_csv(tmp_path / "images.csv", index=False)
    (tmp_path / "study.toml").write_text('[clinical]\ntable = "clinical.csv"\npatient = "id"\n')
    done = trigone("check", tmp_path)
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode and all(
        re.search(rf"{file} has [^;]{{1,50}}, and the limit is", said) for file in (*files, table)
    ), said
