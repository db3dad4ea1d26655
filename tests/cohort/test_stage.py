from itertools import product

import pytest

TNM = '[clinical.tnm]\nt = "T"\nn = "N"\nm = "M"\n'
INVASIVE = "T1 T2a T2b T3a T3b T4a"
EVERY_T, EVERY_N = f"T0 Ta Tis {INVASIVE} T4b", "N0 N1 N2 N3"
MANUAL = [
    ("0a", "Ta", "N0", "M0"),
    ("0is", "Tis", "N0", "M0"),
    ("I", "T1", "N0", "M0"),
    ("II", "T2a T2b", "N0", "M0"),
    ("IIIA", "T3a T3b T4a", "N0", "M0"),
    ("IIIA", INVASIVE, "N1", "M0"),
    ("IIIB", INVASIVE, "N2 N3", "M0"),
    ("IVA", "T4b", EVERY_N, "M0"),
    ("IVA", EVERY_T, EVERY_N, "M1a"),
    ("IVB", EVERY_T, EVERY_N, "M1b"),
]


@pytest.fixture
def stages(load):
    def stages(rows, settings=""):
        table = "id,T,N,M\n" + "".join(f"{place:03},{row}\n" for place, row in enumerate(rows))
        stage = load(table, TNM + settings).clinical["stage"]
        return dict(zip(rows, stage.cat.add_categories("none").fillna("none"), strict=True))

    return stages


def test_every_combination_follows_the_manuals_table(stages):
    expected = {",".join(row): "none" for row in product(EVERY_T.split(), EVERY_N.split(), ["M0", "M1a", "M1b"])}
    expected |= {",".join(row): stage for stage, *cells in MANUAL for row in product(*map(str.split, cells))}
    assert stages(list(expected), "substages = true") == expected


def test_a_stage_is_given_only_where_it_is_certain(stages):
    expected = {"pT2,pN0,cM0": "II", "3,NX,0": "III", "ypT1,N+,M0": "III", "TX,,M1": "IV", "CIS,0,0": "0"}
    expected |= dict.fromkeys(["T2,NX,M0", "T4,N0,M0", "T2,N0,MX", "TX,N1,M0"], "none")
    assert stages(list(expected)) == expected


def test_an_unknown_category_is_zero_on_request(stages):
    expected = {"T2,N0,MX": "II", "T2,NX,": "none", "T2,N0,M1": "IV"}
    assert stages(list(expected), 'assume = ["M0"]') == expected


def test_an_impossible_category_is_refused(problems):
    assert problems("id,T,N,M / a,T2c,N0,M0", TNM)[0].startswith('clinical.csv, row 2: "T" is "T2c"')
