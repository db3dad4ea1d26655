"""Choosing one sample for each patient: one aliquot of the primary tumour."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from trigone.core.errors import InputError
from trigone.core.text import name_words

NORMAL, LATER = "Normal tissue", "Not the primary tumour"
_WORDS = {
    NORMAL: "n|normal|nat|adj|adjacent|benign|blood|healthy|control|non ?tumou?r(al|ous)?",
    LATER: "recurren(t|ce)|relapse|met|metasta(tic|sis)|ln|lymph node|new primary|xenograft|cell lines?",
    "": "t|tumou?r|primary|cancer|carcinoma|baseline",
}
_BARCODE = re.compile(r"TCGA[-._]\w\w[-._]\w{4}[-._](\d\d)([A-Z]?)", re.IGNORECASE)
_FAILED = 0.01  # of the median library


def tissue_reason(sample: str, patient: str, stated: str = "") -> str:
    """Why a sample is not a primary tumour, if it is not: by its `stated` type, its TCGA barcode, or its name."""
    reason = _by_words(name_words(stated or "tumour"))
    if reason is None:
        raise InputError(f'the type "{stated}" is not known. Write "tumour", "normal" or "recurrence".')
    if barcode := _BARCODE.search(sample):
        sample_type = barcode[1]
        if reason or sample_type == "01":
            return reason
        return NORMAL if sample_type >= "10" else LATER
    if stated:
        return reason
    return _by_words(Counter(name_words(sample)) - Counter(name_words(patient))) or ""


def _by_words(words: Iterable[str]) -> str | None:
    text = " ".join(words)
    return next((reason for reason, pattern in _WORDS.items() if re.search(rf"\b({pattern})\b", text)), None)


def choose_samples(samples: pd.DataFrame) -> pd.Series:
    """The reason to exclude each sample, or "" for the one that is used for its patient.

    `samples` has `sample`, `patient`, `fixed`, `reads`, and any `reason` known so far. Among a patient's aliquots,
    one that was not fixed in formalin comes first, then TCGA's first vial, then the one with most reads.
    """
    reasons, reads = samples["reason"].copy(), samples["reads"]
    failed = (reasons == "") & (reads <= _FAILED * reads[reasons == ""].median())
    reasons[failed] = f"The library failed: it has under {_FAILED:.0%} of the median total"
    vials = [barcode[2].upper() if (barcode := _BARCODE.search(name)) else "" for name in samples["sample"]]
    ranked = samples.assign(vial=vials, reads=-reads)[reasons == ""].sort_values(["fixed", "vial", "reads", "sample"])
    reasons[ranked.index[ranked["patient"].duplicated()]] = "Another aliquot of this tumour was used"
    return reasons
