"""What must hold for any content: round trips, and indifference to separators, quoting, order and packing."""

import csv
import gzip
import io
import itertools
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
import tifffile
from hypothesis import example, given, settings
from hypothesis import strategies as st
from imc_files import counts, write_txt
from making import write_tiff

from trigone.core.bag import FeatureBag
from trigone.core.cell_table import CellTable
from trigone.core.tissue_map import PixelFrame, TissueMap
from trigone.io import h5ad, open_slide, read_bag, read_cell_table, read_tissue_map, write_tissue_map
from trigone.io.feature_files import write_bag
from trigone.io.gdc import read_star_counts
from trigone.io.gene_sets import read_gmt
from trigone.io.geojson import Shape, read_shapes, write_shapes
from trigone.io.header import column_names
from trigone.io.imc.annotation import COMPARTMENTS, read_annotation
from trigone.io.imc.formats import read_region
from trigone.io.imc.panel import Channel, Panel, panel_table, read_panel
from trigone.io.matrix import read_matrix
from trigone.io.slides.thumbnail import read_thumbnail
from trigone.io.table import parse_numbers, read_text_table, write_table

few = settings(max_examples=15)
WORD = st.text('abµ3,;|"<&/ ', max_size=5).map(lambda text: f"w{text}z").map(lambda text: " ".join(text.split()))
NUMBER = st.integers(0, 10**7).map(lambda whole: whole / 4)
STYLE = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t"),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
        "lineterminator": st.sampled_from(["\n", "\r\n", "\r"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig"]),
        "packing": st.sampled_from(["", ".gz", ".zip"]),
    }
)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    """A path that was never used, since readers remember files."""
    folder, numbers = tmp_path_factory.mktemp("properties"), itertools.count()
    return lambda suffix: folder / f"{next(numbers)}{suffix}"


def saved(new, rows, *, packing, encoding, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    path, data = new(f".csv{packing}"), text.getvalue().encode(encoding)
    if packing == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("table.csv", data)
    else:
        path.write_bytes(gzip.compress(data) if packing else data)
    return path


def reordered(rows, order):
    return [[row[place] for place in order] for row in rows]


@given(st.lists(st.tuples(WORD, WORD, NUMBER), min_size=1, max_size=5), st.permutations(range(3)), STYLE)
def test_a_table_is_the_same_however_it_is_saved(new, rows, order, style):
    cells = read_text_table(saved(new, reordered([("id", "note", "size"), *rows], order), **style))
    assert list(zip(cells["id"], cells["note"], parse_numbers(cells["size"]), strict=True)) == rows


@few
@given(st.lists(st.tuples(st.none() | WORD, st.none() | NUMBER), max_size=4), st.integers(0, 3), st.integers(0, 3))
def test_a_sheet_keeps_its_cells_and_row_numbers_wherever_the_table_starts(new, rows, top, left):
    book = openpyxl.Workbook()
    for row in [*[()] * top, ("id", "size"), *rows]:
        book.active.append([*[None] * left, *row])
    book.save(path := new(".xlsx"))
    cells = read_text_table(path, expect=["id", "size"])
    found = zip(cells.index, cells["id"], parse_numbers(cells["size"]), strict=True)
    expected = [(number, *row) for number, row in enumerate(rows, top + 2) if row != (None, None)]
    assert [tuple(None if pd.isna(cell) else cell for cell in row) for row in found] == expected


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_numbers_are_the_same_in_any_locale(hundredths, marks):
    texts = [f"{each / 100:,.2f}".translate(str.maketrans(".,", marks)) for each in hundredths]
    assert parse_numbers(pd.Series(texts, dtype=object)).tolist() == [each / 100 for each in hundredths]


@given(st.lists(st.sampled_from(["", "a", "b", "column 1", "column 2", "a (column 1)", "a (column 3)"]), max_size=5))
@example(["", "column 1"])
def test_columns_get_different_names_and_keep_one_that_is_theirs_alone(header):
    names = column_names(header)
    assert len(set(names)) == len(header)
    assert all(name == given for name, given in zip(names, header, strict=True) if given and header.count(given) == 1)


@few
@given(
    st.lists(st.tuples(NUMBER, NUMBER, WORD, st.booleans()), min_size=1, max_size=5, unique=True),
    st.permutations(range(4)),
    STYLE,
)
def test_cells_are_the_same_however_they_are_saved(new, rows, order, style):
    cells = read_cell_table(saved(new, reordered([("x_um", "y_um", "type", "CD8"), *rows], order), **style)).cells
    assert list(cells[["x_um", "y_um", "type", "CD8+"]].itertuples(index=False, name=None)) == rows


@few
@given(st.lists(st.tuples(st.sampled_from(["TP53", "NA", "KRT5"]), NUMBER, NUMBER), min_size=1, max_size=6), STYLE)
def test_a_matrix_adds_up_each_genes_rows_however_it_is_saved(new, rows, style):
    values = read_matrix(saved(new, [("gene", "007", "b"), *rows], **style)).values
    sums = {gene: [sum(row[place] for row in rows if row[0] == gene) for place in (1, 2)] for gene, *_ in rows}
    assert values.T.to_dict("list") == sums and list(values) == ["007", "b"]


@few
@given(st.lists(st.tuples(NUMBER, NUMBER), min_size=1, max_size=3), st.randoms())
def test_star_counts_follow_their_samples_in_any_order(new, samples, random):
    (folder := new("")).mkdir()
    files = [(f"s{place}", f"{place}.star_gene_counts.tsv") for place in range(len(samples))]
    for (_, file), (count, tpm) in zip(files, samples, strict=True):
        head = "# v36\ngene_id\tgene_name\tunstranded\ttpm_unstranded\nN_unmapped\t\t5\t\n"
        (folder / file).write_text(f"{head}ENSG01.2\tA\t{count}\t{tpm}\n")
    found = read_star_counts(folder, dict(random.sample(files, len(files))))
    assert [tuple(each.values.loc["ENSG01", name] for each in found) for name, _ in files] == samples


@given(st.lists(st.tuples(st.sampled_from("ABC"), st.lists(st.sampled_from(["TP53", "NA"]), min_size=1)), min_size=1))
def test_a_gene_set_gathers_all_its_rows(new, rows):
    (path := new(".gmt")).write_bytes("".join("\t".join([term, "", *genes]) + "\r\n" for term, genes in rows).encode())
    (sets,) = read_gmt(path).values()
    expected = {term: tuple(gene for own, genes in rows if own == term for gene in genes) for term, _ in rows}
    assert {each.term: each.genes for each in sets} == expected


@few
@given(st.lists(st.tuples(WORD, st.booleans(), st.sampled_from(["", "nuclear", "membrane"])), max_size=4))
def test_a_panel_reads_back(new, rows):
    channels = (Channel(f"Nd{142 + at}", f"{name}{at}", keep, role) for at, (name, keep, role) in enumerate(rows))
    write_table(panel_table(panel := Panel((Channel("Ir191", "DNA"), *channels))), path := new(".csv"))
    assert read_panel(path) == panel


@few
@given(st.dictionaries(WORD, st.sampled_from(COMPARTMENTS), min_size=1, max_size=4), st.permutations(range(3)), STYLE)
def test_an_annotation_is_the_same_however_it_is_saved(new, kinds, order, style):
    rows = [("cluster", "name", "compartment"), *((at, name, kinds[name].title()) for at, name in enumerate(kinds))]
    found = read_annotation(saved(new, reordered(rows, order), **style)).annotation
    assert (found.names, found.compartments) == ({str(at): name for at, name in enumerate(kinds)}, kinds)


@few
@given(st.integers(1, 4), st.integers(1, 4), st.randoms())
def test_imc_pixels_may_be_listed_in_any_order(new, height, width, random):
    head, *rows = write_txt(path := new(".txt"), planes := counts(shape=(3, height, width))).read_text().splitlines()
    path.write_text("\r\n".join([head, *random.sample(rows, len(rows))]))
    assert np.array_equal(read_region(path, "").planes, planes)


@few
@given(st.lists(st.tuples(NUMBER, NUMBER, WORD), max_size=3), st.floats(0.1, 2), st.integers(0, 9999))
def test_shapes_read_back_in_any_frame(new, places, mpp, origin):
    frame = PixelFrame(mpp, (1, 1), (origin, 2 * origin))
    rings = [Shape(shapely.Point(x, y).buffer(9) - shapely.Point(x, y).buffer(3), name, name) for x, y, name in places]
    write_shapes(rings, path := new(".geojson"), frame, {name: (1, 2, 3) for *_, name in places})
    for found, ring in zip(read_shapes(path, frame), rings, strict=True):
        assert (found.label, found.name) == (ring.label, ring.name)
        assert found.area.symmetric_difference(ring.area).area < 0.005 * ring.area.area


@few
@given(st.lists(WORD, min_size=1, max_size=4, unique=True), st.integers(1, 5), st.integers(1, 5), st.floats(1, 2000))
def test_a_tissue_map_reads_back_with_any_names_and_shape(new, names, height, width, stride_um):
    values = np.random.default_rng(0).dirichlet(np.ones(len(names) + 1), (height, width)).transpose(2, 0, 1)
    write_tissue_map(TissueMap(values, (*names, "empty"), stride_um, 9, names[0]), path := new(".ome.tif"))
    found = read_tissue_map(path)
    assert (found.classes, found.stride_um, found.model) == ((*names, "empty"), stride_um, names[0])
    assert np.array_equal(found.probabilities, values.astype(np.float32))


@few
@given(st.lists(st.tuples(NUMBER, NUMBER, WORD), min_size=1, max_size=4), WORD)
def test_cells_and_features_read_back_from_hdf5(new, rows, name):
    cells = pd.DataFrame(rows, columns=["x_um", "y_um", name])
    h5ad.write_cells(CellTable(cells, cells[["x_um"]].set_axis([name], axis=1), {name: 1}), path := new(".h5ad"))
    found = h5ad.read_cells(path)
    assert found.cells.to_dict() == cells.to_dict() and found.about == {name: 1}
    assert found.intensities[name].tolist() == cells["x_um"].tolist()
    write_bag(FeatureBag(xy := cells[["x_um", "y_um"]].to_numpy(), xy, 128, name), path := new(".h5"))
    bag = read_bag(path)
    assert np.array_equal(bag.features, xy) and np.array_equal(bag.xy_um, xy) and bag.encoder == name


@few
@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from([{"tile": (16, 32)}, {"tile": None, "rowsperstrip": 16}]),
    st.sampled_from([None, "lzw", "jpeg"]),
)
def test_a_slide_of_any_size_and_layout_is_what_tifffile_decodes(new, height, width, layout, compression):
    pixels = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    with open_slide(path := write_tiff(new(".tif"), pixels, compression=compression, **layout)) as slide:
        found, unreadable = read_thumbnail(slide, 1)
    assert np.array_equal(found, tifffile.imread(path)) and not unreadable.any()
