"""What the list of patients says about each biomarker."""

import pandas as pd
import pytest
from in_process import in_this_process

from trigone import Study


def modalities_of(client):
    return {each["name"]: each["modality"] for each in client.get("study").json()["biomarkers"]}


def test_each_measured_biomarker_is_labelled_with_its_modality(client):
    modalities = modalities_of(client)
    assert (modalities["TFS"], modalities["IMC CN1"]) == ("H&E", "IMC")
    assert set(modalities.values()) == {"H&E", "mIF", "IMC"}


@pytest.mark.slow
def test_a_users_own_feature_named_mif_is_not_labelled_as_an_mif_biomarker(study, client):
    """MIF is also a protein: macrophage migration inhibitory factor."""
    own = pd.DataFrame({"id": [f"P{number}" for number in range(1, 25)], "MIF": range(24), "IMC score": range(24)})
    own.to_csv(study / "features.csv", index=False)
    with (study / "study.toml").open("a") as settings:
        settings.write('[features]\ntable = "features.csv"\npatient = "id"\n')
    with in_this_process():
        assert not Study(study).run(device="cpu").failed
    modalities = modalities_of(client)
    assert (modalities["MIF"], modalities["IMC score"]) == (None, None)
    assert "mIF" in modalities.values()
