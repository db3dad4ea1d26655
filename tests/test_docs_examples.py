"""The first study is followed as it is written, and every Python example of the manual is run in its folder."""

import re
import runpy
import shutil
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual import ROOT, blocks, command_lines, sections, spans

from trigone import cli

pytestmark = pytest.mark.slow

STEPS = blocks(pages=["docs/first-study.md"])


def call(words, patch):
    """A command's exit status, in this process."""
    program, *arguments = words
    try:
        if program == "cd":
            patch.chdir(*arguments)
        elif program == "trigone":
            patch.setattr(sys, "argv", words)
            cli.main()
        else:
            assert words[:2] == ["python", "-m"]
            patch.setattr(sys, "argv", words[2:])
            runpy.run_module(words[2], run_name="__main__")
    except SystemExit as ended:
        return ended.code
    return 0


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The reader's folder, and each shell block's exit statuses and output."""
    done = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("manual"))
        for block in STEPS:
            if block.language == "sh":
                with redirect_stdout(printed := StringIO()), redirect_stderr(printed):
                    done[block] = {call(words, patch) for words in command_lines(block)}, printed.getvalue()
            elif block.language != "text":
                action, path = block.action.split("=")
                with Path(path).open({"save": "w", "add": "a"}[action], encoding="utf-8") as file:
                    file.write(block.text)
        return Path.cwd(), done


@pytest.mark.parametrize(
    "step", [place for place, block in enumerate(STEPS) if block.language == "sh"], ids=lambda i: str(STEPS[i])
)
def test_a_step_prints_what_the_first_study_shows(followed, step):
    statuses, printed = followed[1][STEPS[step]]
    shown = "".join(block.text for block in STEPS[step + 1 : step + 2] if block.language == "text")
    assert statuses == {2 if "Error:" in shown else 0}, printed
    for line in shown.splitlines():
        assert re.search(f"^{'.*'.join(map(re.escape, line.split('…')))}$", printed, re.MULTILINE), (line, printed)


def test_the_first_study_finds_what_it_says(followed):
    tables = followed[0] / "study/results/tables"
    effects = pd.read_csv(tables / "associations.csv").query("biomarker == 'Coloc'")
    assert len(effects) == 4 and (effects["low"] > 1).all()  # in both hospitals, adjusted or not
    groups = pd.read_csv(tables / "groups.csv").query("biomarker == 'Coloc'")
    assert groups.set_index("cohort")["optimistic"].to_dict() == {"Hospital A": True, "Hospital B": False}
    assert (pd.read_csv(tables / "added_value.csv")["change"] > 0.1).all()
    assert pd.read_csv(tables.parent / "exclusions.csv").empty


def test_every_file_that_it_made_is_in_the_reference(followed):
    patterns = [
        re.sub("<[a-z]+>", ".+", re.escape("".join(spans(section.title)) + name))
        for section in sections("docs/files.md")
        for row in section.rows
        for name in spans(row.get("Path", ""))
    ]
    made = [
        path.relative_to(followed[0] / study)
        for study in ("study", "new")
        for path in (followed[0] / study).glob("results/**/*.*")
    ]
    made = [path.as_posix() for path in made if not path.name.startswith(".")]
    assert len(made) > 100 and not [path for path in made if not re.fullmatch("|".join(patterns), path)]


class DarkIsForeground:
    """In place of SAM, whose weights are a download."""

    input_px = 256

    def __init__(self, reference):
        self.name = reference

    def embed(self, pixels):
        return 150.0 - pixels[..., 1]

    def masks(self, dark, prompt_px):
        return dark[None]


@pytest.fixture(scope="module")
def given(followed):
    """What the examples take the reader to have: files in the folder, and these variables. All are simulated."""
    from trigone.simulate import imc, mif, rna

    folder, random = followed[0], np.random.default_rng(0)
    shutil.copyfile(folder / "new/N01.svs", folder / "slide.svs")
    shutil.copytree(folder / "study/models/tissue", folder / "models/tissue")
    shutil.copytree(ROOT / "src/trigone/cells/nuclei_model", folder / "models/nuclei")

    clinical = pd.read_csv(folder / "study/clinical.csv", index_col=0)
    biomarkers = pd.read_csv(folder / "study/results/biomarkers.csv", index_col=0)
    columns = {"months": clinical["OS time"], "died": (clinical["OS status"] == "Dead") * 1, "age": clinical["Age"]}
    biomarkers.assign(**columns, stage=random.choice(["II", "III"], len(clinical)), risk=biomarkers["Coloc"]).to_csv(
        folder / "cohort.csv"
    )

    rna.write_expression(folder, biomarkers["Coloc"], biomarkers["IFS"], [])
    for name, source in {
        "counts.csv": "counts.csv",
        "tpm.csv": "tpm.csv",
        "go_bp.gmt": "gene_sets.gmt",
        "LM22.txt": "signature.csv",
    }.items():
        shutil.copyfile(folder / "rna" / source, folder / name)
    by_sample = clinical.join(biomarkers).rename(index="{}-T".format)

    section, core = (
        mif.simulate_section((1100, 504), border_um=300),
        imc.simulate_core(0.5, size_px=96, markers=["DNA1"]),
    )
    (dapi, keratin, *_), xy_um = section.pixels(0.5, 0), section.cells[["x_um", "y_um"]]
    return {
        "dapi": dapi[100:292, 100:292],
        "iridium": core.image.pixels[0],
        "epithelium": keratin > 60,
        "nuclei_xy_um": xy_um,
        "cd8_xy_um": xy_um[section.cells["CD8"]],
        "xy_um": core.cells[["x_um", "y_um"]],
        "labels": core.cells["type"],
        "groups": (by_sample["Coloc"] > by_sample["Coloc"].median()).map({True: "high", False: "low"}),
        "covariates": by_sample[["Age"]],
        "hospital": by_sample["Site"],
        "biomarkers": by_sample[["Coloc", "IFS"]],
    }


@pytest.mark.parametrize("block", blocks("python"), ids=str)
def test_a_python_example_runs(block, followed, given, monkeypatch):
    code = compile("\n" * block.line + block.text, block.page, "exec")
    monkeypatch.setattr("trigone.nn.sam.Sam", DarkIsForeground)
    with chdir(followed[0]):
        exec(code, names := dict(given))
    assert not any(getattr(value, "failed", None) for value in names.values())


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_a_script_on_public_data_finds_what_it_imports(script):
    """Their data are not in this repository, so they go no further."""
    assert callable(runpy.run_path(str(script))["main"])
