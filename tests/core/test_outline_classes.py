import pytest

from trigone.core.outline_classes import ARTEFACT, outline_kind

MEANINGS = {
    "tumour": "Tumor|TUMOUR|tumorcore|Tumour core|core|InvasiveCarcinoma|Tumor 2|01_tumor|Tumor (no necrosis)"
    "|Tumor w/o necrosis or folds|Tumor, no necrosis|Tumor_without_necrosis|Non-necrotic tumour|nonnecrotic tumour"
    "|Tumor [necrosis-free]|Tumor (necrosis excluded)|Tumor (excl. necrosis)|Tumor exclude necrosis|Tumor: Positive"
    "|Tumor: Negative|Tumor: 2+|Non-invasive carcinoma|Tumor - not normal|Tumour free of artefacts"
    "|Tumor w.o. necrosis|Tumor lacking necrosis|Tumor_necrosis_excluded|Necrosis-negative tumor",
    "excluded": "Necrosis|Necrotic tumour|Tumor necrosis|Tumor: Necrosis|tumornecrosis|Ignore*|Tumor: Ignore*|Artifacts"
    "|Tumor (excluded)|Exclude necrosis|Necrosis excluded|Benign|Normal urothelium|NormalTissue|Urothelium|non-ROI"
    "|non_roi|Tissue fold|Necrosis/artefact|Necrosis and blood|Normal (no tumour)|Tumour-adjacent normal"
    "|Normal (tumour-free)|Region (necrosis)|Non-tumour normal|Necrosis (in tumour)|Non-relevant"
    "|cauteryartifact|toexclude|benignglands|normalbladder|Tumour-adjacent normal mucosa",
    "tissue": "Tissue|Region*|ROI 1|Tissue (no folds)|Whole tissue",
    "ambiguous": "Tumor with necrosis|Tumor + necrosis|Tumor/normal|Tumor (necrosis)|Tumor (incl. necrosis)"
    "|Tissue with folds|Benign or tumour|Tumor near necrosis|Peri-necrotic tumor|Tumor-normal interface"
    "|Tumor - necrosis",
    "": "|Abnormal|Abnormal urothelium|Non-tumour|nontumor|Tumour-free|No tumor|Tumour-negative|Not normal|No necrosis"
    "|Scaffold|Unfolded|Normalised|Exclusive|Tumor stroma|Tumor: Stroma|Tumor margin|Peritumoral|TMA core|Nerve"
    "|noartifact|artefactfree|necrosisfree",
}


@pytest.mark.parametrize("kind", MEANINGS)
def test_classes_as_people_word_them(kind):
    labels = MEANINGS[kind].split("|")
    assert {label: outline_kind(label) for label in labels} == dict.fromkeys(labels, kind)


@pytest.mark.parametrize("wording", ["{} (no {})", "{} without {}", "{}: {}-free", "{} [not {}]", "{}, non-{}"])
def test_a_negated_word_changes_nothing(wording):
    for head in ("Tumor", "Tissue", "Necrosis", "Stroma"):
        for word in ("necrosis", "Normal", "ARTEFACT", "tumour", "folds"):
            assert outline_kind(wording.format(head, word)) == outline_kind(head), (head, word)


def test_necrosis_and_benign_tissue_are_no_artefacts():
    labels = ["Necrosis", "Normal", "Urothelium", "Tumor with necrosis", "Artefact (fold)", "Ignore: blur"]
    assert [outline_kind(label, ARTEFACT) for label in labels] == ["", "", "", "", "excluded", "excluded"]
