"""Recognising a marker and its role from the name of a channel or a cell type."""

import re

from trigone.core.text import name_words
from trigone.io.cell_tables.names import DYE, bracketed_marker, header_key

NUCLEAR, EPITHELIAL, LINEAGE, CHECKPOINT = ROLES = ("nuclear", "epithelial", "lineage", "checkpoint")
_STATISTIC_OR_CYCLE = re.compile(
    r"(?<![a-z0-9])(average|(mean)?intensity|mean|cyc_?\d+_ch_?\d+)(?![a-z0-9])", re.IGNORECASE
)
# As in MCMICRO's "CD8_cellMask", and in "CD8 Nucleus Intensity"
_PART_OF_CELL = re.compile(
    r"(?<=.)(?:_(cell|nuclei|nucleus|cyto)(?:RingMask|Ring|Mask)$"
    r"|[\W_]{1,3}(cell|nucleus|cytoplasm|membrane)(?=[\W_]{1,3}(?:mean|intensity)))",
    re.IGNORECASE,
)
_PATTERNS = {
    "": r"|(channel|ch|dye|c)\d*|(sample)?af|autofluor.*|background|blank.*|empty.*|other|negative|unclassified|unknown"
    r"|pathcellobject|bright.*|tpmt|(no|column)\d+|fullstack[a-z]*\d+",
    NUCLEAR: r"(spectral)?dapi\d*|hoechst.*|h33\d+|dna\d*|nucle(i|us|ar)\d*|draq5|syto\d+",
    EPITHELIAL: r"(pan)?(ck|keratin|cytokeratin)s?(epcam|ae1ae3)?|ae1ae3|epcam|e?cadherin|ecad|epi(thelial|thelium)?"
    r"|(tumou?r|cancer|carcinoma)(cells?)?",
    CHECKPOINT: r"pdl[12]|cd274|pd1|cd279|ctla4|lag3|tim3|tigit",
}


def marker_name(channel: str) -> str:
    """The marker alone: "CD8" for "CD8 (Opal 570)", "Cy5 (CD8)" and "CD8_cellMask". A dye alone names no marker."""
    name = _STATISTIC_OR_CYCLE.sub("", _PART_OF_CELL.sub("", channel)).strip(" _-:/")
    name = DYE.sub("", bracketed_marker(name) or name)
    return re.sub(r"\(\W*\)", "", name).strip(" _-:/")


def is_whole_cell(channel: str) -> bool:
    """False for a column that measures only a part of each cell, such as "CD8_nucleiMask"."""
    found = _PART_OF_CELL.search(channel)
    return not found or (found[1] or found[2]).casefold() == "cell"


def role_of(marker: str) -> str:
    """The likeliest role of a marker, or "" if the name is not a marker's."""
    role = next((role for role, pattern in _PATTERNS.items() if re.fullmatch(pattern, header_key(marker))), LINEAGE)
    return NUCLEAR if role == LINEAGE and {"dapi", "hoechst"} & set(name_words(marker)) else role


def slug(name: str) -> str:
    """A name as it appears in a biomarker's name. It never starts with L and a digit, which denote a radius."""
    return re.sub(r"^L(?=\d)", "l", re.sub(r"[\W_]", "", name))
