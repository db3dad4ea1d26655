import os

import numpy as np
import pandas as pd
import pytest
from browsing import chromium, expect
from making import trigone

from trigone import Study, stats
from trigone.simulate.demo import PLANTED_LOG_HAZARD, clinical_table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "hub")}
    done = trigone("demo", folder / "study", "--patients", 12, env=offline)
    assert done.returncode == 0, done.stderr
    return folder / "study"


def test_the_demo_recovers_its_planted_biomarkers_without_a_network(demo):
    truth, found = (pd.read_csv(demo / name, index_col="patient") for name in ("truth.csv", "results/biomarkers.csv"))
    assert truth.corrwith(found).min() > 0.9 and abs(truth - found).max().max() < 0.1
    page = (demo / "results/report.html").read_text()
    assert "simulated" in page and "Gene expression" in page
    assert set(pd.read_csv(demo / "results/tables/images.csv")["modality"]) == {"he", "mif", "imc"}
    assert pd.read_csv(demo / "models/tissue/scores.csv")["recall"].mean() > 0.85
    assert "Nothing was out of date" in trigone("demo", demo).stdout


def test_the_viewer_shows_every_image_overlay_and_tab_of_a_demo_patient(demo):
    with chromium() as page, Study(demo).view(browser=False) as viewer:
        page.goto(viewer.address)
        expect(page.locator("#status")).to_have_text("Up to date")
        page.locator("tbody td:first-child", has_text="P001").click()
        expect(page.locator("#images button")).to_have_count(4)
        for image, overlay in zip(range(4), ("Tissue classes", "Cells", "Cells", "Cells"), strict=True):
            page.locator("#images button").nth(image).click()
            expect(page.locator("#images button").nth(image)).to_have_attribute("aria-pressed", "true")
            expect(page.locator("#chips")).to_contain_text(overlay)
            page.wait_for_timeout(500)
            for button in (*page.locator("#chips button").all(), *page.get_by_role("tab").all()):
                button.click()
        assert not page.locator("#toast.failure").count()
        page.goto("about:blank")
    assert [str(noise) for noise in page.noises] == []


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
