import gzip

import numpy as np
import pandas as pd
import pytest

from trigone.core.errors import InputError
from trigone.io import matrix
from trigone.io.gene_sets import read_gmt, read_scaling, read_symbols
from trigone.io.matrix import read_matrix
from trigone.io.stored_matrix import load_matrix, save_matrix

CLEAN = {"TP53": [1200.5, 3], "NA": [0, 7], "KRT5": [40, 9]}


def read(tmp_path, text, name="m.txt"):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return read_matrix(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "gene,007,2\nTP53,1200.5,3\nNA,0,7\nKRT5,40,9\n",
        "gene,007,2,Notes\nTP53,1200.5,3,\nNA,0,7,check\nKRT5,40,9,\n",
        '"007" "2"\n"TP53" 1200.5 3\n"NA" 0 7\n"KRT5" 40 9\n',
        "007\t2\nTP53\t1200.5\t3\nNA\t0\t7\nKRT5\t40\t9\n__no_feature\t99\t99\n",
        "\ufeffMy counts;;\r\n\r\n;007;2\r\nTP53 ;1.200,5;3\r\n;;\r\nNA;0,0;7\r\nKRT5;40;9\r\nTotal;1240,5;19\r\n",
        "# Program:featureCounts\nGeneid\tChr\tStart\tLength\t007\t2\n"
        "TP53\t17\t5;6\t9\t1200.5\t3\nNA\t1\t5\t9\t0\t7\nKRT5\t12\t5\t9\t40\t9\n",
        "Hugo_Symbol,Entrez_Gene_Id,007,2,\nTP53,7157,1200.5,3,\nNA,1,0,7,\nKRT5,3852,15,4,\nKRT5,3852,25,5,\n",
        "ID,007,2,symbol\n7157,1200.5,3,TP53\n1,0,7,NA\n3852,40,9,KRT5\n",
        ",gene,007,2\n0,TP53|7157,1200.5,3\n1,NA|1,0,7\n2,KRT5|3852,40,9\n",
        '!Series_title\t"a 5" bladder"\n' * 90 + '\n!Sample_title\t"a"\t"b"\n!series_matrix_table_begin\n'
        '"ID_REF"\t"007"\t"2"\n"TP53"\t1200.5\t3\n"NA"\t0\t7\n"KRT5"\t40\t9\n!series_matrix_table_end\n',
        "#1.2\n3\t2\nName\tDescription\t007\t2\nTP53\tTP53\t1200.5\t3\nNA\tNA\t0\t7\nKRT5\tKRT5\t40\t9\n",
        "gene,007,2\n,-,-\nTP53,1200.5,3\nNA,0,7\nKRT5,40,9\n",
        "Hybridization REF,007,2\ngene_id,raw_count,raw_count\nTP53,1200.5,3\nNA,0,7\nKRT5,40,9\n",
        "group,high,low\ngene,007,2\nbatch,1,2\nunit,reads,reads\nTP53,1200.5,3\nNA,0,7\nKRT5,40,9\nno_feature,5,5\n",
        "chr,start,end,gene,007,2\nchr1,5,9,TP53,1200.5,3\nchr1,6,9,NA,0,7\nchr2,7,9,KRT5,40,9\n",
        "gene_id,007,2,gene_chr,gene_start,gene_end,gene_length,tf_family,Pfam,GC (%),NCBI gene ID,log2FoldChange\n"
        "TP53,1200.5,3,17,5,9,4,-,-,41.5,7157,1\nNA,0,7,1,5,9,4,-,-,50,1,-1\nKRT5,40,9,X,5,9,4,-,-,60,3852,0\n",
        "<table><tr><th>gene<th>007<th>2<tr><td>TP53<td>1200.5<td>3<tr><td>NA<td>0<td>7<tr><td>KRT5<td>40<td>9</table>",
    ],
)
@pytest.mark.parametrize("name", ["m.txt", "m.txt.gz", "m.xls"])
def test_a_matrix_reads_alike_however_it_was_saved(tmp_path, text, name):
    values = read(tmp_path, text, name).values
    assert list(values) == ["007", "2"] and values.T.to_dict("list") == CLEAN


def test_a_workbook_and_the_stored_form_keep_everything(tmp_path):
    pd.DataFrame(CLEAN, ["007", "2"]).T.to_excel(tmp_path / "m.xlsx", startrow=1, startcol=1)
    save_matrix(read_matrix(tmp_path / "m.xlsx"), tmp_path / "m.npz")
    values = load_matrix(tmp_path / "m.npz").values
    assert list(values) == ["007", "2"] and values.T.to_dict("list") == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "gene_name,gene_id,a\nTP53,ENSG00000141510.18,1\n,ENSG00000000002.1,2\n,ENSG00000000002.1_PAR_Y,0\n",
        "id,a\nENSG00000141510.18|TP53,1\nENSG00000000002.1|,2\n",
    ],
)
def test_ensembl_identifiers_lose_their_version_and_keep_their_symbol(tmp_path, text):
    found = read(tmp_path, text)
    assert found.symbols.to_dict() == {"ENSG00000141510": "TP53", "ENSG00000000002": ""}
    assert list(found.values["a"]) == [1, 2]


@pytest.mark.parametrize("date", ["2-Sep", "01. Mrz", "Mar-01", "2023-09-02", "9/2/2023", "45171"])
def test_gene_names_that_became_dates_are_named(tmp_path, date):
    genes = "".join(f"{name},1,2\n" for name in ["7SK", "SEPT9", "OCT4", "5S_rRNA", *(f"G{n}" for n in range(30))])
    with pytest.raises(InputError, match=f'row 36: Excel has turned 1 gene name into dates \\("{date}"\\)'):
        read(tmp_path, f"gene,a,b\n{genes}{date},3,4\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gene,a,b\nX,1,2\n\nY,NA,3\n", 'row 4: "a" is "NA"'),
        ("gene,a,b\nX,1,2\nY,3\n", 'row 3: "b" is empty'),
        ("gene\ta\tb\nX\t1,234\t2\nY\t3\t4\n", 'row 2: "a" is "1,234"'),
        ("gene,a,b\nX,1,2\n,3,4\n", "row 3: the gene has no name"),
        ("gene,a,b\nX,1,2\nY,3,4,5\n", "column 4 has no name"),
        ("gene;a;b\nX;1.200;2\nY;3;4\n", 'row 2: the point in "1.200" may separate thousands'),
        ("a,b,gene\n1,2,X\n3,4,Y\n", '"a" may be a sample.* Move "gene" to the front'),
        ("ENSG00000000003\t5\t7\nENSG00000000005\t1\t2\n", "row 1: there is no header"),
        ("ID4\t5\nTP53\t1\n__no_feature\t9\n", "row 1: there is no header"),
        ("N_unmapped,5,6\nTP53,1,2\n", "row 1: there is no header"),
        ("gene,a,b\nX,NA,NA\nY,1,2\nZ,3,4\n", 'row 2: "a" is "NA"'),
        ("gene,a,b\n", "holds no matrix"),
        pytest.param("patient" + ",G" * 6000 + "\nP1" + ",1" * 6000, "6,001 columns.* transpose", id="wide"),
        ("", "holds no matrix"),
    ],
)
def test_a_fault_is_placed(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_genes_without_a_symbol_are_not_merged(tmp_path):
    found = read(tmp_path, "gene_id,a,gene_name\nnovel.1,1,-\nnovel.2,2,-\nx,3,#N/A\ny,4,#N/A\nz,5,TP53\n")
    assert found.values["a"].to_dict() == {"novel.1": 1, "novel.2": 2, "x": 3, "y": 4, "TP53": 5}


def test_header_rows_are_joined_if_none_tells_the_samples_apart(tmp_path):
    found = read(tmp_path, "patient,P1,P1,P2,P2\ngene,T,N,T,N\nTP53,1,2,3,4\nKRT5,5,6,7,8\n")
    assert found.values.loc["TP53"].to_dict() == {"P1 T": 1, "P1 N": 2, "P2 T": 3, "P2 N": 4}


def test_the_gene_gc_is_not_taken_for_gc_content(tmp_path):
    assert list(read(tmp_path, "patient,TP53,GC,KRT5\nP1,1,2,3\n").values) == ["TP53", "GC", "KRT5"]
    assert list(read(tmp_path, "gene,GC,P1,P2\nTP53,41,2,3\n").values) == ["P1", "P2"]


def test_chunks_join_up(tmp_path, monkeypatch):
    table = pd.DataFrame(np.arange(600).reshape(200, 3), [f"G{n}" for n in range(200)], list("abc"))
    monkeypatch.setattr(matrix, "_CHUNK_VALUES", 100)
    assert np.array_equal(read(tmp_path, table.to_csv()).values, table)


def test_gene_sets_fall_into_their_ontologies(tmp_path):
    (tmp_path / "GO_Molecular_Function_2023.gmt").write_text(
        "GOBP_CELL_DEATH\thttps://example.org/a\tA\tB\t\r\nbinding (GO:1)\t\tA,1.0\tC,1.0\n\n"
    )
    found = read_gmt(tmp_path / "GO_Molecular_Function_2023.gmt")
    assert {title: (each.description, each.genes) for title, (each,) in found.items()} == {
        "Biological process": ("cell death", ("A", "B")),
        "Molecular function": ("binding (GO:1)", ("A", "C")),
    }
    (tmp_path / "commas.gmt").write_text("a,b,C,D\n")
    with pytest.raises(InputError, match="row 1: there is no tab"):
        read_gmt(tmp_path / "commas.gmt")


def test_symbols_are_found_by_any_identifier(tmp_path):
    (tmp_path / "s.tsv").write_text("Gene stable ID\tentrez\tGene name\nENSG1.2\t7157\tTP53\nENSG2\t\t\n")
    assert read_symbols(tmp_path / "s.tsv") == {"ENSG1": "TP53", "7157": "TP53"}


def test_scaling_factors_under_a_header_and_above_a_total(tmp_path):
    (path := tmp_path / "s.csv").write_text("type,mRNA\nB,0.5\nT,1.25\nTotal,1.75\n")
    assert read_scaling(path).to_dict() == {"B": 0.5, "T": 1.25}
    path.write_text("0.5,B\n1.25,T\n")
    with pytest.raises(InputError, match="no number in its second column"):
        read_scaling(path)


@pytest.mark.parametrize("corner", ["TPM", "ENSG", "Ensembl_87"])
def test_samples_may_be_numbers_and_genes_may_sound_like_summaries(tmp_path, corner):
    found = read(tmp_path, f"{corner},101,102\nSET,1,2\nMAX,3,4\nMean,2,3\n")
    assert found.values["101"].to_dict() == {"SET": 1, "MAX": 3}


def test_padding_is_no_part_of_a_gene_sets_genes(tmp_path):
    (tmp_path / "a.gmt").write_text('set\tna\tTP53\xa0\t"KRT5"\tMAX\0\n', encoding="utf-8")
    assert read_gmt(tmp_path / "a.gmt")["a"][0].genes == ("TP53", "KRT5", "MAX")


def test_a_signature_keeps_a_cell_type_that_is_named_like_an_annotation(tmp_path):
    (path := tmp_path / "signature.csv").write_text("gene,B,T,GC\nCD19,9,1,7\nCD3E,1,8,2\n")
    assert read_matrix(path, signature=True).values["GC"].tolist() == [7, 2]
    assert list(read_matrix(path).values) == ["B", "T"]
