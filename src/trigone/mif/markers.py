"""Recognising a marker and its role from the name of a channel or a cell type."""

import re

from trigone.core.text import name_words
from trigone.io.cell_tables.layouts import header_key

NUCLEAR, EPITHELIAL, LINEAGE, CHECKPOINT = ROLES = ("nuclear", "epithelial", "lineage", "checkpoint")
_DYE = re.compile(
    r"(?<![a-z0-9])(opal|alexa[\W_]*(fluor)?|af|atto|cy|cf)[\W_]*\d+(\.\d)?(?![a-z0-9])"
    r"|(?<![a-z0-9])(fitc|tritc|texas[\W_]*red|e?gfp|average|mean)(?![a-z0-9])",
    re.IGNORECASE,
)
_PATTERNS = {
    "": r"|(channel|ch|dye|c)\d*|(sample)?af|autofluor.*|background|blank.*|empty.*|other|negative|unclassified|unknown"
    r"|pathcellobject|bright.*|tpmt",
    NUCLEAR: r"(spectral)?dapi\d*|hoechst.*|h33\d+|dna\d*|nucle(i|us|ar)\d*|draq5|syto\d+",
    EPITHELIAL: r"(pan)?(ck|keratin|cytokeratin)s?(epcam|ae1ae3)?|ae1ae3|epcam|e?cadherin|ecad|epi(thelial|thelium)?"
    r"|(tumou?r|cancer|carcinoma)(cells?)?",
    CHECKPOINT: r"pdl[12]|cd274|pd1|cd279|ctla4|lag3|tim3|tigit",
}


def marker_name(channel: str) -> str:
    """The channel's name without its dye: "CD8" for "CD8 (Opal 570)". A dye alone names no marker."""
    return re.sub(r"\(\W*\)", "", _DYE.sub("", channel)).strip(" _-:/")


def role_of(marker: str) -> str:
    """The likeliest role of a marker, or "" if the name is not a marker's."""
    role = next((role for role, pattern in _PATTERNS.items() if re.fullmatch(pattern, header_key(marker))), LINEAGE)
    return NUCLEAR if role == LINEAGE and {"dapi", "hoechst"} & set(name_words(marker)) else role


def slug(name: str) -> str:
    """A name as it appears in a biomarker's name. It never starts with L and a digit, which denote a radius."""
    return re.sub(r"^L(?=\d)", "l", re.sub(r"[\W_]", "", name))
