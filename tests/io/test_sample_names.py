import pytest

from trigone.io.sample_names import says_normal, tissue_named

NAMES = {
    "normal": "P1_para P1-N P1N2 P1_NT P1_AdjN P1_paracancerous P1_para_Ca P1_tumor-adjacent P1_non-tumour P1癌旁组织 "
    "P1_peritumoral P1_N01 TCGA-ZZ-A001-11A-01-TS1.svs",
    "tumour": "P1_Ca P1T P1_tumor_T2N0M0 P1癌组织 TCGA-ZZ-A00N-01Z-00-DX1.svs",
    "later": "P1_met P1_lymph_node TCGA.ZZ.A001.06A",
    None: "P1 P1_A P1_pT2N1 P1_pN1 P1_N0 P1_normalised P1_abnormal P1_paraffin",
}


@pytest.mark.parametrize(("name", "tissue"), [(name, kind) for kind, names in NAMES.items() for name in names.split()])
def test_the_tissue_in_a_name(name, tissue):
    assert tissue_named(name, "P1") == tissue


def test_the_patients_own_letters_and_a_blocks_letter_say_nothing():
    assert not says_normal("N7", "N7") and says_normal("N7_N", "N7")
    assert not says_normal("P1_N2", "P1", abbreviations=False) and says_normal("P1 normal", abbreviations=False)
