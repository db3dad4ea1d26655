import numpy as np
import pytest

from trigone.core.errors import InputError
from trigone.io.imc.annotation import read_annotation
from trigone.io.imc.panel import Channel, read_panel
from trigone.io.imc.spillover import read_spillover


def written(tmp_path, text):
    (path := tmp_path / "table.csv").write_text(text)
    return path


@pytest.mark.parametrize(
    "text",
    [
        "channel,name,keep,deepcell\nIr191,DNA,1,1.0\nXe131,,0,\nSm152,CD45,1,2.0\n",
        "Our panel\n\nChannel;Name;Keep;DeepCell\n191Ir;DNA;TRUE;1,0\nXe131;;no;NA\n\nSm152Di; CD45 ;yes;2\n",
        "Tube,Metal Tag,Target,full,cellpose\n1,Ir191,DNA,1,1\n2,Xe131,,0,\n3,Sm152,CD45,1,2\n",
    ],
)
def test_panels_as_people_save_them(tmp_path, text):
    panel = read_panel(written(tmp_path, text))
    assert panel.kept == (Channel("Ir191", "DNA", role="nuclear"), Channel("Sm152", "CD45", role="membrane"))
    assert panel.rows[1] == Channel("Xe131", "Xe131", keep=False)


def test_every_fault_of_a_panel_is_listed(tmp_path):
    with pytest.raises(InputError) as raised:
        read_panel(written(tmp_path, "channel,name,keep,deepcell\nIr191,DNA,1,\nIr193,dna,1,\nIr193,CD3,,3\n,CD4,1,\n"))
    expected = [
        'row 3: row 2 has the name "dna"',
        "row 4: row 3 has the channel",
        'keep is ""',
        'deepcell is "3"',
        "blank",
    ]
    assert all(words in problem for words, problem in zip(expected, raised.value.problems, strict=True))


def test_spillover_in_catalysts_layout(tmp_path):
    matrix = read_spillover(written(tmp_path, '"";"Nd142Di";"Nd143Di"\n"Nd142Di";1;0,012\n"Nd143Di";0,003;1\n'))
    assert list(matrix.index) == list(matrix.columns) == ["Nd142", "Nd143"]
    assert np.array_equal(matrix, [[1, 0.012], [0.003, 1]])
    with pytest.raises(InputError, match="Divide percentages"):
        read_spillover(written(tmp_path, ",Nd142Di,Nd143Di\nNd142Di,100,1.2\nNd143Di,0.3,100\n"))


def test_clusters_that_share_a_name_are_merged(tmp_path):
    found = read_annotation(
        written(tmp_path, "cluster,name,compartment\n1,T cells,Immune\n2,t  cells,immune\n3,CK,tumor\n")
    )
    assert found.annotation.names == {"1": "T cells", "2": "T cells", "3": "CK"}
    assert found.annotation.types == ["CK", "T cells"] and found.edited


def test_every_fault_of_an_annotation_is_listed(tmp_path):
    with pytest.raises(InputError) as raised:
        read_annotation(written(tmp_path, "cluster,name,compartment\n1,T,immune\n2,T,tumour\n2,,immune\n4,X,other\n"))
    expected = [
        'row 3: "T" is tumour here',
        'row 4: row 3 has the cluster "2"',
        "name is blank",
        'compartment is "other"',
    ]
    assert all(words in problem for words, problem in zip(expected, raised.value.problems, strict=True))


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_spillover, ",Nd142Di,Nd143Di\nNd142Di,1,NA\nNd143Di,#DIV/0!,1\n"),
        (read_spillover, ",ND142DI,nd143di\nNd142Di,1,0\n#REF!,0,1\n"),
        (read_panel, "channel,name,keep\nXe131,#N/A,0\nIr191,#REF!,1\n"),
        (read_panel, "channel,name,keep\nXe131,,0\nIr191,DNA,#DIV/0!\n"),
        (read_annotation, "cluster,name,compartment\n1,T,immune\n2,#N/A,immune\n"),
    ],
)
def test_a_spreadsheets_error_is_refused_by_row(tmp_path, read, text):
    with pytest.raises(InputError, match=r"table\.csv, row 3: .*#") as raised:
        read(written(tmp_path, text))
    assert len(raised.value.problems) == 1


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Kératine"), ("utf-16", "ERα"), ("gbk", "角蛋白")])
def test_a_panel_in_any_encoding(tmp_path, encoding, name):
    (tmp_path / "panel.csv").write_text(f"channel,name\nIr191,DNA\nNd142,{name}\n", encoding=encoding)
    assert read_panel(tmp_path / "panel.csv").markers == ("DNA", name)
