"""Finding a matrix's header, and telling its samples from the columns that name or describe genes."""

import re
from dataclasses import dataclass

import pandas as pd

from trigone.core import limits
from trigone.core.errors import InputError
from trigone.io.gene_names import SYMBOL_COLUMNS
from trigone.io.grid import Grid
from trigone.io.header import column_key, column_names
from trigone.io.sample_names import tissue_named
from trigone.io.values import Decimal, at_row, has_decimal_commas, mark_missing

NO_MATRIX = "holds no matrix. It needs a header, then a row for each gene with its values."
SUMMARY_ROW = (  # of htseq-count, whose first versions wrote no underscores, of STAR, and of spreadsheets
    r"X?__.*|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|(?i:(grand )?total|sum|mean|average|median)"
)
_NAMING = re.compile(rf"{'|'.join(SYMBOL_COLUMNS)}|(ensembl|entrez)(gene)?(id)?|gene(id)?|name|description|idref")
_NUMBERING = re.compile(r"|.*id|x|index|row|no\.?|#|unnamed:0")
_POSITION = re.compile(r"(gene)?(chr(om(osome)?)?(name)?|seqnames?|start|end|strand)")
_ANNOTATION = re.compile(rf"{_POSITION.pattern}|(gene|effective)?length|(gene)?(bio)?type|transcriptid.*")
# A column of numbers describes genes if its name has no other words than these, and at least one of the first kind.
_PROPERTIES = (
    "chr(om(osome)?)?|start|end|stop|strand|position|locus|tss|length|len|width|size|gc|copies|exons|transcripts"
    "|entrez|hgnc|ncbi|omim|taxid|id|version|family|go|kegg|pathway|description|mean|average|median|sum|total"
    "|(log2?)?(fc|foldchange)|logcpm|lfcse|stat|[pq]val(ue)?|padj|fdr|长度|起始|终止|染色体"
)
_QUALIFIERS = (
    "gene|transcript|tx|exon(ic)?|cds|feature|effective|eff|merged|union|base|adj|tf|content|percent(age)?|pct"
    "|count|number|num|of|bp|kb|基因|位置"
)
_PROPERTY = re.compile(rf"({_QUALIFIERS}){{0,3}}({_PROPERTIES})({_PROPERTIES}|{_QUALIFIERS}){{0,3}}|exon(count|number)")
_CORNER = re.compile(
    r"[^\d]*(gene|id|name|symbol|sample|patient|case|probe|feature|transcript|entrez)[^\d]*"
    r"|.*ensembl.*|ensg|hgnc|hugo|m?rna|tpm|[fr]pkm|(raw)?counts?"
)
_SAMPLE_PROPERTY = re.compile(r"batch|group|condition|class|replicate|age|sex|stage|grade|(patient|sample)(id)?")
_NUMERIC = re.compile(r"[-+]?[\d., ]*\d([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    start: int  # the index of the first row under the header
    names: list[str]  # of every column
    labels: list[int]  # the columns that name genes
    values: list[int]
    decimal: Decimal | None
    tissues: dict[str, str]  # by sample, if a row of the header gives them


def is_comment(text: str) -> bool:
    """Whether a row that starts so is a comment, or one of GEO's notes. "#gene" may start a header."""
    return text.lstrip('"').startswith(("# ", "##", "!"))


def find_layout(source: str, grid: Grid, signature: bool) -> Layout:
    """The layout of a matrix whose first rows are `grid`. The columns of a `signature` are cell types."""
    filled = [0 if row and is_comment(row[0]) else sum(map(bool, row)) for row in grid]
    full = [index for index, count in enumerate(filled) if count >= max(0.6 * max(filled), 2)]
    rows = [index for index, count in enumerate(filled) if full and index >= full[0] and count > 1]
    if len(rows) < 2:
        raise InputError(f"{source} {NO_MATRIX}")
    width = max(len(grid[index]) for index in rows)
    limits.MATRIX_COLUMNS.check(width)
    cells = as_frame([grid[index] for index in rows], width).set_axis(rows)
    if len(grid[rows[0]]) == width - 1 and (cells.iloc[1:, -1] != "").all():
        cells.iloc[0] = ["", *grid[rows[0]]]  # R writes no header for the row names
    count = _header_rows(cells)
    header, body = cells.iloc[:count], cells.iloc[count:]
    names = _names(header, body)
    labels, values = _roles(source, names, body, signature)
    _refuse_gene_as_header(source, rows[0], names, labels, values)
    if unnamed := [place + 1 for place in values if not names[place]]:
        raise InputError(f"{at_row(source, rows[0] + 1)}: column {unnamed[0]} has no name. Name its sample.")
    names = column_names(names)
    tissues = _tissues([*grid[: rows[0]], *(header.to_numpy().tolist() if count > 1 else [])], values)
    decimal: Decimal | None = "," if has_decimal_commas(body[values]) else None
    return Layout(rows[count - 1] + 1, names, labels, values, decimal, {names[p]: text for p, text in tissues.items()})


def as_frame(rows: Grid, width: int) -> pd.DataFrame:
    return pd.DataFrame([row[:width] + [""] * (width - len(row)) for row in rows], dtype=object)


def _header_rows(cells: pd.DataFrame) -> int:
    """How many rows make the header: the first, and those after it that describe samples and not a gene."""
    last = cells.iloc[-1]
    numeric = [place for place in cells.columns[1:] if _NUMERIC.fullmatch(last[place])]
    for count in range(1, len(cells) - 1):
        row = cells.iloc[count]
        corner = column_key(row.iloc[0])
        is_titled = corner and (_NAMING.fullmatch(corner) or _SAMPLE_PROPERTY.fullmatch(corner))
        is_units = not corner and set(row) <= {"", "-"}
        if not (is_titled or is_units or _is_text(row[numeric])):
            return count
    return max(len(cells) - 1, 1)


def _names(header: pd.DataFrame, body: pd.DataFrame) -> list[str]:
    """The row of the header that tells the samples apart, or all its rows joined if none does."""
    if len(header) == 1:
        return list(header.iloc[0])
    samples = [place for place in header.columns[1:] if _NUMERIC.fullmatch(body[place].iloc[-1])]
    distinct = [list(row) for _, row in header.iterrows() if row[samples].is_unique]
    joined = [" ".join(filter(None, dict.fromkeys(column))) for _, column in header.items()]
    names = max(distinct, key=lambda row: bool(_NAMING.fullmatch(column_key(row[0]))), default=joined)
    for place in header.columns.difference(samples):
        names[place] = next((cell for cell in reversed(header[place].tolist()) if cell), "")
    return [name or whole for name, whole in zip(names, joined, strict=True)]


def _roles(source: str, names: list[str], body: pd.DataFrame, signature: bool) -> tuple[list[int], list[int]]:
    """The columns that name genes, and those of the samples."""
    keys = [column_key(name) for name in names]
    used = [place for place in body.columns if names[place] or body[place].any()]
    rest = [place for place in used[1:] if not _ANNOTATION.fullmatch(keys[place])]
    labels = [place for place in rest if _NAMING.fullmatch(keys[place]) or _is_text(body[place])]
    if not (labels and _POSITION.fullmatch(keys[used[0]])):
        labels.insert(0, used[0])
    values = [place for place in rest if place not in labels]
    if not signature:
        values = [place for place in values if not _describes_genes(keys[place], body[place])]
    if values:  # in a transposed matrix, "GC" among other columns of values is the gene
        inner = (place for place in rest if values[0] < place < values[-1] and place not in labels)
        values = sorted({*values, *(place for place in inner if names[place] == "GC")})
    else:
        raise InputError(f"{source} has no column of numbers. It needs genes down and samples across.")
    late = [place for place in labels if place > values[0] and _NAMING.fullmatch(keys[place])]
    if late and used[0] in labels and _may_be_sample(keys[used[0]], body[used[0]]):
        raise InputError(
            f'{source}: "{names[used[0]]}" may be a sample, as the genes are named in a later column. Move '
            f'"{names[late[0]]}" to the front.'
        )
    return labels, values


def _describes_genes(key: str, cells: pd.Series) -> bool:
    """Whether a column is an annotation: by its name, or as it has only the dashes that mark an absent one."""
    return bool(_PROPERTY.fullmatch(re.sub(r"\W", "", key))) or set(cells) <= {"-", "--"}


def _may_be_sample(key: str, cells: pd.Series) -> bool:
    """Whether a first column could hold values, and not identifiers or row numbers."""
    return not (_NAMING.fullmatch(key) or _NUMBERING.fullmatch(key)) and all(map(_NUMERIC.fullmatch, cells))


def _is_text(cells: pd.Series) -> bool:
    """Whether cells hold only words. A column that is NA throughout counts as a sample without values."""
    if any(map(_NUMERIC.fullmatch, cells)):
        return False
    return bool(mark_missing(cells).notna().any())


def _refuse_gene_as_header(source: str, row: int, names: list[str], labels: list[int], values: list[int]) -> None:
    """Samples may be named by numbers, but not in a row that starts with a gene's name."""
    corner, samples = names[labels[0]], [names[place] for place in values]
    key = column_key(corner)
    if not all(map(_NUMERIC.fullmatch, samples)) or _CORNER.fullmatch(key) or key in ("", "x", "unnamed:0"):
        return
    like_gene = corner.isupper() or re.search(rf"\d|^({SUMMARY_ROW})$", corner)
    if like_gene or len(set(samples)) < len(samples):
        raise InputError(
            f'{at_row(source, row + 1)}: there is no header, as the row holds "{corner}" and numbers. Add a first row '
            'that has "gene" and the name of each sample.'
        )


def _tissues(header: Grid, values: list[int]) -> dict[int, str]:
    """By column, the cells of a row that calls each sample tumour or normal. A title over several holds for each."""
    for row in header:
        cells = as_frame([row], values[-1] + 1).iloc[0]
        if not 1 < cells[values].nunique() <= 4:
            continue
        cells = cells.mask(cells == "").ffill()[values]
        kinds = set(map(tissue_named, cells.dropna().unique()))  # a row of T1, T2 and T3 has only one kind
        if not cells.hasnans and {"tumour"} < kinds <= {"tumour", "normal", "later"}:
            return cells.to_dict()
    return {}
