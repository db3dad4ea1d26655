import os

import numpy as np
import pandas as pd
import pytest
from making import trigone

from trigone import stats
from trigone.simulate.demo import PLANTED_LOG_HAZARD, clinical_table


def test_the_demo_recovers_its_planted_biomarkers_without_a_network(tmp_path):
    done = trigone(
        "demo",
        tmp_path / "demo",
        "--patients",
        12,
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")},
    )
    assert done.returncode == 0
    truth, found = (
        pd.read_csv(tmp_path / "demo" / name, index_col="patient") for name in ("truth.csv", "results/biomarkers.csv")
    )
    assert truth.corrwith(found).min() > 0.9 and abs(truth - found).max().max() < 0.1
    assert "simulated" in (tmp_path / "demo/results/report.html").read_text()
    assert set(pd.read_csv(tmp_path / "demo/results/tables/images.csv")["modality"]) == {"he", "mif", "imc"}
    assert pd.read_csv(tmp_path / "demo/models/tissue/scores.csv")["recall"].mean() > 0.85
    assert "Nothing was out of date" in trigone("demo", tmp_path / "demo").stdout


def test_survival_follows_the_planted_effects():
    random = np.random.default_rng(0)
    truth = pd.DataFrame(random.normal(size=(4000, 4)), columns=list(PLANTED_LOG_HAZARD)).assign(patient=range(4000))
    table = clinical_table(truth, random).join(truth).assign(died=lambda table: table["Status"] == "Dead")
    fit = stats.cox(table, time="OS months", event="died", covariates=[*PLANTED_LOG_HAZARD, "Age"])
    assert fit.terms["coef"].tolist()[:4] == pytest.approx(list(PLANTED_LOG_HAZARD.values()), abs=0.06)


def test_the_demo_leaves_a_folder_of_the_users_alone(tmp_path):
    (tmp_path / "clinical.csv").write_text("mine")
    assert trigone("demo", tmp_path).returncode == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
