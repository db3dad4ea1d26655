"""A modality that another package registers goes from `init` to the report, a frozen model and predictions."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

REGISTRATION = """
from trigone.modality.registry import Registration

KI67 = Registration("ki67", "Ki-67", "toy_ki67:Ki67", settings="toy_ki67:Ki67Settings")
"""
SETTINGS = """
[ki67]
threshold = 0.8

[models.proliferation]
kind = "cox"
endpoint = "os"
inputs = ["ki67"]
"""
PATIENTS = [f"P{number:02}" for number in range(60)]
POSITIVE = pd.Series(np.random.default_rng(0).permutation(60) + 5, PATIENTS)  # of 100 nuclei


def write_image(path, positive):
    """Twenty more nuclei are positive at the default threshold, but not at the study's."""
    np.savetxt(path, [0.9] * positive + [0.6] * 20 + [0.1] * (80 - positive))


def run_trigone(*words, packages=None):
    environment = os.environ.copy()
    if packages:
        environment["PYTHONPATH"] = str(packages)
    command = [sys.executable, "-m", "trigone", *map(str, words)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    return " ".join((done.stdout + done.stderr).split())


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """A folder in which the toy package is installed."""
    folder = tmp_path_factory.mktemp("packages")
    shutil.copy(Path(__file__).with_name("toy_ki67.py"), folder)
    (folder / "toy_registration.py").write_text(REGISTRATION)
    (metadata := folder / "toy-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: toy\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[trigone.modalities]\nki67 = toy_registration:KI67\n")
    return folder


@pytest.fixture(scope="module")
def study(packages, tmp_path_factory):
    """The hazard rises with the Ki-67 index, and the last patient's file is damaged."""
    folder = tmp_path_factory.mktemp("study")
    for patient, positive in POSITIVE.items():
        write_image(folder / f"{patient}.ki67", positive)
    (folder / "P59.ki67").write_text("damaged")
    months = np.random.default_rng(1).exponential(200 * np.exp(-POSITIVE / 15)) + 1
    status = np.where(months < 60, "Dead", "Alive")
    clinical = pd.DataFrame({"patient": PATIENTS, "OS months": months.clip(max=60).round(1), "OS status": status})
    clinical.to_csv(folder / "clinical.csv", index=False)

    assert "60 image(s) of 60 patient(s)" in run_trigone("init", folder, packages=packages)
    with (folder / "study.toml").open("a") as file:
        file.write(SETTINGS)
    printed = run_trigone("run", folder, packages=packages)
    assert (folder / "results/report.html").exists(), printed
    return folder


def test_check_opens_its_images(study, packages):
    assert "P59.ki67 does not hold intensities" in run_trigone("check", study, packages=packages)


def test_its_biomarker_is_in_the_table(study):
    found = pd.read_csv(study / "results/biomarkers.csv", index_col="patient")["Ki67_index"]
    assert found.drop("P59").tolist() == pytest.approx((POSITIVE.drop("P59") / 100).tolist())
    assert np.isnan(found["P59"])
    assert "No usable Ki-67 image" in pd.read_csv(study / "results/exclusions.csv")["reason"].tolist()


def test_the_report_analyses_and_describes_it(study):
    effects = pd.read_csv(study / "results/tables/associations.csv").query("biomarker == 'Ki67_index'")
    assert len(effects) and (effects["low"] > 1).all()
    report = (study / "results/report.html").read_text(encoding="utf-8")
    for text in ("brighter than 0.8", "proportion of nuclei", "5,900 nuclei were counted", "Ki-67 biomarkers"):
        assert text in report


def test_a_frozen_model_measures_new_patients_as_in_training(study, packages, tmp_path):
    for patient, positive in {"low": 10, "high": 60}.items():
        write_image(tmp_path / f"{patient}.ki67", positive)
    (tmp_path / "images.csv").write_text("patient,modality,path\nlow,ki67,low.ki67\nhigh,ki67,high.ki67\n")
    printed = run_trigone("predict", study / "results/models/proliferation", tmp_path, packages=packages)
    path = tmp_path / "results/predicted/proliferation/predictions.csv"
    assert path.exists(), printed
    assert pd.read_csv(path, index_col="patient")["group"].to_dict() == {"low": "low", "high": "high"}
    overview = plt.imread(tmp_path / "results/images/low/overview.png")
    assert overview[..., 0].sum() == 10  # by the model's threshold; the default would find 30


def test_without_the_package_its_model_is_refused(study, tmp_path):
    assert 'needs the modality "ki67"' in run_trigone("predict", study / "results/models/proliferation", tmp_path)
