import numpy as np
import pandas as pd
import pytest
from in_process import runner_in

from trigone.core.errors import InputError
from trigone.core.progress import silent
from trigone.io.gdc import read_sample_sheet
from trigone.io.sample_table import read_samples
from trigone.io.stored_matrix import load_matrix
from trigone.rna.plan import ExpressionSteps
from trigone.rna.settings import RnaSettings
from trigone.rna.steps.differential import read_ontologies
from trigone.rna.steps.match_samples import by_name, by_table
from trigone.rna.steps.samples import ExpressionFiles, read_expression

PAR_Y = "ENSG00000002586.20_PAR_Y\tCD99\tprotein_coding\t0\t0\t0\t0\n"
SHEET = [
    ("TCGA-AA-0001-01A", "Tumor", "Primary", "FFPE"),
    ("TCGA-AA-0001-01B", "Tumor", "Primary", "OCT"),
    ("TCGA-AA-0001-11A", "Normal", "Not Applicable", "OCT"),
    ("TCGA-AA-0002-01A", "Tumor", "Primary", "OCT"),
    ("TCGA-AA-0002-01A", "Tumor", "Primary", "OCT"),
    ("TCGA-AA-0003-06A", "Tumor", "Metastatic", "OCT"),
    ("TCGA-AA-0009-01A", "Tumor", "Primary", "OCT"),
]


def read(folder, patients, recorded=(), **paths):
    paths = {key: folder / name for key, name in paths.items()}
    return read_expression(
        ExpressionFiles(paths, False, frozenset(patients), frozenset([*patients, *recorded])), silent
    )


@pytest.fixture
def download(tmp_path):
    rows = ["File ID\tFile Name\tCase ID\tSample ID\tTissue Type\tTumor Descriptor\tPreservation Method"]
    for number, (sample, *kind) in enumerate(SHEET, 1):
        path = tmp_path / f"gdc/id{number}/{number}f.rna_seq.augmented_star_gene_counts.tsv"
        path.parent.mkdir(parents=True)
        path.write_text(
            "# gene-model: GENCODE v36\n"
            "gene_id\tgene_name\tgene_type\tunstranded\tstranded_first\tstranded_second\ttpm_unstranded\n"
            "N_unmapped\t\t\t9999\t9999\t9999\t\n"
            f"ENSG00000000003.15\tTSPAN6\tprotein_coding\t{100 * number}\t1\t1\t{number}.5\n"
            "ENSG00000002586.20\tCD99\tprotein_coding\t7\t1\t1\t50\n"
            f"{PAR_Y}"
        )
        rows.append("\t".join([f"id{number}", path.name, sample[:12], sample, *kind]))
    rows.append("id0\tslide.svs\tTCGA-AA-0001\tTCGA-AA-0001-01Z\tTumor\tPrimary\tFFPE")
    (tmp_path / "sheet.tsv").write_text("\n".join(rows))
    return lambda: read(tmp_path, [f"TCGA-AA-000{n}" for n in (1, 2, 3)], gdc="gdc", samples="sheet.tsv")


def test_a_gdc_download_gives_one_primary_tumour_for_each_patient(download):
    found = download()
    assert found.matrices["counts"].values.to_dict("list") == {"TCGA-AA-0001": [200, 7], "TCGA-AA-0002": [500, 7]}
    assert list(found.matrices["tpm"].values.loc["ENSG00000000003"]) == [2.5, 5.5]
    assert list(found.matrices["tpm"].symbols) == ["TSPAN6", "CD99"]
    assert [reason[:7] for reason in found.samples["reason"]] == [
        "Another",
        "",
        "Normal ",
        "Another",
        "",
        "Not the",
        "Matches",
    ]


@pytest.mark.parametrize(
    ("lost", "cause"), [(None, "lacks 1 file"), (9, "cut short"), (len(PAR_Y), "list different genes")]
)
def test_an_unfinished_download_is_refused(download, tmp_path, lost, cause):
    (path,) = (tmp_path / "gdc/id5").iterdir()
    path.write_text(path.read_text()[:-lost]) if lost else path.unlink()
    with pytest.raises(InputError, match=cause):
        download()


def test_files_that_swap_their_names_are_read_again(download, tmp_path):
    patients, out = frozenset(["TCGA-AA-0001", "TCGA-AA-0002"]), tmp_path / "results"
    files = ExpressionFiles({"gdc": tmp_path / "gdc", "samples": tmp_path / "sheet.tsv"}, False, patients, patients)

    def counts():
        ExpressionSteps(runner_in(out), tmp_path, out, RnaSettings(gdc="gdc", samples="sheet.tsv"), 0).read(files)
        return load_matrix(out / "counts.npz").values.iloc[0].tolist()

    assert counts() == [200, 500]
    one, other = (next((tmp_path / "gdc" / name).iterdir()) for name in ("id2", "id5"))
    for source, target in ((one, tmp_path / "aside"), (other, one), (tmp_path / "aside", other)):
        source.rename(target)
    assert counts() == [500, 400]  # the second patient's other aliquot is now the deeper


def test_the_real_sample_sheet_is_understood(shared):
    sheet = read_sample_sheet(shared / "data/clinical/gdc/gdc_sample_sheet.tumor.tsv")
    samples = by_table(list(sheet["sample"]), sheet, "sheet", set(sheet["patient"]))
    assert (samples["reason"] == "").all() and (samples["patient"] == samples["sample"].str[:12]).all()
    assert samples["sample"].is_unique and samples["patient"].nunique() < len(samples)


def test_a_number_in_a_name_is_not_taken_for_a_patient():
    found = by_name(["7", "007_T", "Sample_7", "patient 7", "P10.bam", "P1.b"], ["7", "P1"])
    assert list(found["patient"]) == ["7", "7", "", "7", "", "P1"]


@pytest.fixture
def counts():
    values = np.random.default_rng(0).integers(0, 900, (20, 4))
    return pd.DataFrame(values, [f"G{n}" for n in range(20)], ["S.1", "S.2", "S.3", "S.4"])


def test_a_table_pairs_samples_with_patients(tmp_path, counts):
    counts.to_csv(tmp_path / "c.csv")
    (tmp_path / "s.csv").write_text("Sample;Patient ID;Type;Batch\nS-1;p2;tumour;x\nS-2;P1;normal;x\nS-3;P3;;y\n")
    found = read(tmp_path, ["P1", "P2"], ["P3"], counts="c.csv", samples="s.csv")
    assert found.matrices["counts"].values.to_dict("list") == {"P2": list(counts["S.1"])}
    assert list(found.samples["reason"])[2:] == ["The patient is left out of the study", "Not in the table of samples"]
    (tmp_path / "s.csv").write_text("sample,patient,type\nS-1,P1,urine\n")
    with pytest.raises(InputError, match='row 2: the type "urine" is not known'):
        read(tmp_path, ["P1"], counts="c.csv", samples="s.csv")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda table: table.T, "Transpose it"),
        (lambda table: table.set_axis(list("abcd"), axis=1), "No sample of c.csv .* matches a patient"),
        (lambda table: table.assign(**{"S.4": table["S.1"]}), '"S.1" and "S.4" have the same values'),
    ],
)
def test_a_matrix_that_does_not_fit_the_patients_is_refused(tmp_path, counts, spoil, cause):
    spoil(counts).to_csv(tmp_path / "c.csv")
    with pytest.raises(InputError, match=cause):
        read(tmp_path, list(counts), counts="c.csv")


def test_gene_sets_with_other_identifiers_are_refused(tmp_path):
    (tmp_path / "sets.gmt").write_text("a\t\t7157\t3852\n")
    with pytest.raises(InputError, match=r"only 0 of its 2 genes .* has symbols .* not numbers"):
        read_ontologies([tmp_path / "sets.gmt"], pd.Series(["TP53", "KRT5"], ["TP53", "KRT5"]))


def chosen(tmp_path, names, depths, *, above=(), table="", tpm=None):
    """The samples that are used, of a matrix whose columns have these names and relative depths."""
    values = np.random.default_rng(0).poisson(np.multiply(500, depths), (20, len(names)))
    frame = pd.DataFrame(values, pd.Index([f"G{n}" for n in range(20)], name="gene"), names)
    (tmp_path / "c.csv").write_text("".join(f"{line}\n" for line in above) + frame.to_csv())
    paths = {"counts": "c.csv"}
    if table:
        (tmp_path / paths.setdefault("samples", "s.csv")).write_text(table)
    if tpm:
        (frame + 0.5).set_axis(tpm, axis=1).iloc[:, ::-1].to_csv(tmp_path / paths.setdefault("tpm", "t.csv"))
    found = read(tmp_path, ["P1", "P2"], **paths)
    used = found.samples.query("reason == ''").set_index("patient")["sample"]
    for kind, matrix in found.matrices.items():
        assert np.array_equal(matrix.values[used.index], frame[used] + (kind == "tpm") / 2)
    return list(used)


DEPTHS = pytest.mark.parametrize("depths", [(1, 3, 1, 3), (3, 1, 3, 1)])


@DEPTHS
@pytest.mark.parametrize(
    "endings", ["_Ca _para", "T N", "_tumor _NT", "_癌 _癌旁", "_T1 _T2", "-T -T2", "_rep1 _rep2", "_T2N0 _adj"]
)
def test_names_that_settle_it_give_the_same_sample_at_any_depth(tmp_path, endings, depths):
    names = [patient + ending for patient in ("P1", "P2") for ending in endings.split()]
    assert chosen(tmp_path, names, depths) == names[::2]


@pytest.mark.parametrize("depths", [(1, 3, 1, 3), (0.001, 1, 1, 1)])
@pytest.mark.parametrize("endings", ["_A _B", "_1 _2", "_C _P", "_T _X"])
def test_other_names_are_asked_about_and_a_table_answers(tmp_path, endings, depths):
    names = [patient + ending for patient in ("P1", "P2") for ending in endings.split()]
    with pytest.raises(
        InputError, match=f'^c.csv: the patient "P1" has the samples "{names[0]}" and .* 1 other patient'
    ):
        chosen(tmp_path, names, depths)
    assert chosen(tmp_path, names, depths, table=f"sample,patient\n{names[1]},P1\n{names[2]},P2\n") == names[1:3]


def test_two_stated_tumours_are_asked_about_unless_only_one_is_frozen(tmp_path):
    table = "sample,patient,type,preservation\nS7,P1,tumour,{}\nS9,P1,tumour,\n"
    assert chosen(tmp_path, ["S7", "S9"], (3, 1), table=table.format("FFPE")) == ["S9"]
    with pytest.raises(InputError, match=r'^s\.csv: the patient "P1" has the samples "S7" and "S9"'):
        chosen(tmp_path, ["S7", "S9"], (3, 1), table=table.format(""))


@DEPTHS
@pytest.mark.parametrize("line", ["type,Tumor,Tumor,Normal,Normal", ",Tumour,,Adjacent,", "!Sample_x,tissue: T,T,N,N"])
def test_a_header_row_that_names_the_tissues_is_followed(tmp_path, line, depths):
    assert chosen(tmp_path, ["P1_A", "P2_A", "P1_B", "P2_B"], depths, above=[line]) == ["P1_A", "P2_A"]


def test_an_ending_of_every_sample_is_not_normal_tissue(tmp_path):
    names = ["P1_norm", "P2_norm"]
    assert chosen(tmp_path, names, (1, 1)) == names
    assert chosen(tmp_path, names, (1, 1), table="sample,patient\nP1_norm,P1\nP2_norm,P2\n") == names


def test_a_header_row_of_stages_does_not_make_normal_tissue_a_tumour(tmp_path):
    assert chosen(tmp_path, ["P1_T", "P1_N", "P2_N"], (1, 1, 1), above=["stage,T1,T1,T2"]) == ["P1_T"]


@pytest.mark.parametrize("depths", [(1, 3), (3, 1)])
def test_reads_do_not_choose_between_the_barcodes_of_one_vial(tmp_path, depths):
    names = ["TCGA-AA-0001-01A-11R-A10U-07", "TCGA-AA-0001-01A-11R-A277-07"]
    assert chosen(tmp_path, names, depths, table="sample,patient\n" + ",P1\n".join([*names, ""])) == names[:1]


def test_a_column_of_no_patient_does_not_decide_the_scale(tmp_path):
    (tmp_path / "c.csv").write_text("gene,AveExpr,P1,P2\nTP53,-0.5,100,200\nKRT5,7.25,300,50\n")
    found = read(tmp_path, ["P1", "P2"], counts="c.csv")
    assert found.matrices["counts"].values.to_dict("list") == {"P1": [100, 300], "P2": [200, 50]}


def test_a_spreadsheets_error_is_no_patient_or_batch(tmp_path):
    (tmp_path / "s.csv").write_text("sample,patient,batch\na,#N/A,1\nb,P1,#REF!\n#N/A,P2,1\n#N/A,P3,1\n")
    found = read_samples(tmp_path / "s.csv")
    assert found[["sample", "patient", "batch"]].to_numpy().tolist() == [["a", "", "1"], ["b", "P1", ""]]


@pytest.mark.parametrize(
    "path",
    [
        "/data/tumour_and_normal/{}.sorted.bam",
        "star/{0}/{0}_Aligned.sortedByCoord.out.bam",
        "star/{}/Aligned.sortedByCoord.out.bam",
        "D:\\met\\{}.bam",
    ],
)
def test_samples_named_by_their_files_match_patients_tables_and_tpm(tmp_path, path):
    plain = ["P1_T", "P1_N", "P2_T", "P2_N"]
    names = [path.format(name) for name in plain]
    assert chosen(tmp_path, names, (1, 3, 1, 3), tpm=plain) == names[::2]
    for listed in (plain, names):
        table = "sample,patient\n" + "".join(f"{name},P{2 - place // 2}\n" for place, name in enumerate(listed))
        assert chosen(tmp_path, names, (1, 3, 1, 3), table=table) == names[::2]
