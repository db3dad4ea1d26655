import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.special import logit

from trigone.imc.biomarkers import Counts, Selection, biomarkers, indices
from trigone.imc.markers import clustered, drafted_panel, mostly_live, with_role
from trigone.imc.naming import compartment_named, marker_levels, proposal
from trigone.imc.neighbourhoods import with_cells_within_tumour
from trigone.imc.settings import ImcSettings
from trigone.io.imc.annotation import WITHIN_TUMOUR, Annotation

COMPARTMENTS = {"T": "immune", "B": "immune", "CK": "tumour", "Ki": "tumour", "F": "stromal", "?": "undefined"}
NAMED = Annotation({name: name for name in COMPARTMENTS}, COMPARTMENTS)


def index_values(doubtful=(), **types):
    found = indices(Counts(Counter(types), Counter(), Counter(), [], doubtful), NAMED, COMPARTMENTS)
    return {each.name.removeprefix("IMC "): each.value for each in found}


def test_indices_are_the_papers():
    expected = {"II T": 30.5 / 31, "II B": 0.5 / 31, "TT CK": 80.5 / 101, "TT Ki": 20.5 / 101}
    expected |= {"IT T": 30.5 / 131, "IT B": 0.5 / 101, "IT F": 7.5 / 108}
    found = index_values(T=30, CK=80, Ki=20, F=7, **{"?": 500})
    assert found == pytest.approx({name: logit(value) for name, value in expected.items()})


def test_an_index_without_its_compartment_or_its_marker_is_missing():
    def missing(values):
        return {name for name, value in values.items() if math.isnan(value)}

    assert missing(index_values(CK=5)) == {"II T", "II B"}
    assert missing(index_values(T=5)) == {"TT CK", "TT Ki", "IT T", "IT B", "IT F"}
    assert missing(index_values(["B"], T=5, CK=5)) == {"II B", "IT B"}
    assert missing(index_values(["CK", "Ki"], T=5, CK=5)) == {"TT CK", "TT Ki", "IT T", "IT B", "IT F"}


def test_immune_cells_are_within_tumour_with_over_half_their_neighbours():
    xy = np.random.default_rng(0).random((21, 2))
    for tumour, expected in ((10, "T"), (11, WITHIN_TUMOUR)):
        types = pd.Categorical(["T"] + ["CK"] * tumour + ["F"] * (20 - tumour), NAMED.types)
        assert list(with_cells_within_tumour(xy, types, NAMED)) == [expected, *types[1:]]


def test_a_patients_images_are_pooled():
    def image(to_ck, from_ck, cells):
        calls = {"T": {"T": 0, "CK": to_ck}, "CK": {"CK": 0, "T": from_ck}}
        return {"types": {"T": 3}, "neighbourhoods": {"1": cells}, "contexts": {"1_2": 1}, "calls": calls}

    counts = Counts.pooled([image(1, 0, 4), image(-1, 0, 6), image(0, 0, 0) | {"calls": {"T": {"T": 0}}}])
    selection = Selection(2, ["1_2"], [("CK", "T"), ("CK", "B")], ["T", "CK"])
    found = {each.name: each.value for each in biomarkers(counts, NAMED, selection, ImcSettings())}
    assert [found[f"IMC {name}"] for name in ("CN1", "CN2", "SC1_2", "contact CK & T")] == [1, 0, 0, 1]
    assert math.isnan(found["IMC contact CK & B"]) and counts.contact(("CK", "T"), "both") == 0
    assert [name for name in found if name[4:6] in ("II", "TT", "IT")] == ["IMC IT T"]  # nobody had the other types
    without = Counts.pooled([image(0, 0, 0)])
    assert Selection.of([counts] * 3 + [without] * 2, NAMED, 2, ImcSettings()).contacts == [("CK", "T")]
    assert Selection.of([counts] * 2 + [without] * 2, NAMED, 2, ImcSettings()).contacts == []


def test_a_panel_is_drafted_from_the_instruments_labels():
    labels = {"ArAr80": "80ArAr", "Xe131": "131Xe", "Pr141": "Cytoker_651((3356))Pr141", "Sm152": "152Sm_CD45"}
    labels |= {"Er168": "Ki-67(Er168Di)", "Ir191": "191Ir", "Ir193": ""}
    panel = drafted_panel(list(labels), list(labels.values()))
    assert panel.markers == ("Cytoker", "CD45", "Ki-67", "DNA 1", "DNA 2")
    assert (with_role(panel, "nuclear"), with_role(panel, "membrane")) == (("DNA 1", "DNA 2"), ("Cytoker", "CD45"))
    assert clustered(panel) == ("Cytoker", "CD45", "Ki-67")
    assert mostly_live("abc", ["abc"] * 6 + ["ab"] * 3 + ["bc"]) == ["a", "b"]


def test_noise_names_no_cluster():
    means = pd.DataFrame(
        {"PanCK": [3, 0.1, 0.1, 2], "CD20": [0.1, 0.14, 0.1, 0.1], "CD45": [0, 0, 2, 0], "Ki-67": [0, 0, 0, 2]}
    )
    names = [proposal(own) for _, own in marker_levels(means, pd.Series(0.2, means.columns)).iterrows()]
    assert [name for name, _ in names] == ["Tumour cells", "Undefined", "Immune cells", "Ki-67+ tumour cells"]


@pytest.mark.parametrize(
    ("compartment", "names"),
    [
        ("immune", ["B", "CD8T", "Otherimmune", "Tumor-associated macrophage", "NK cells", "Naive B-cells", "Treg"]),
        ("tumour", ["Tumor", "Keratin+ tumour", "CK+", "Small cancer cells", "Malignant cells"]),
        ("stromal", ["Endothelial", "aSMA+ cells", "CD31 vessel", "Myoepithelial", "Fibroblast cells"]),
        ("undefined", ["Other", "Non-tumour", "Unassigned", "celltype_A", "untyped"]),
    ],
)
def test_compartments_from_names(compartment, names):
    assert {name: compartment_named(name) for name in names} == dict.fromkeys(names, compartment)


@pytest.mark.parametrize(
    "settings", [{"hot_pixels": True}, {"interactions": {"permutations": 99}}, {"interactions": {"graph": "radius"}}]
)
def test_settings_that_would_mislead_are_refused(settings):
    with pytest.raises(ValidationError):
        ImcSettings(**settings)
