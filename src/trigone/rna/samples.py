"""Choosing one sample for each patient: one aliquot of the primary tumour."""

import re

import pandas as pd

from trigone.core.errors import InputError
from trigone.core.text import counted, quoted
from trigone.io.sample_names import BARCODE, Tissue, tissue_named

NORMAL, LATER = "Normal tissue", "Not the primary tumour"
REASONS: dict[Tissue | None, str] = {"normal": NORMAL, "later": LATER, "tumour": "", None: ""}
_WHOLE_BARCODE = re.compile(rf"{BARCODE.pattern}([-._]\w{{2,4}}){{0,3}}( \(.*\))?", re.IGNORECASE)
_LIBRARY = re.compile(r" \(.*\)$")  # which tells apart the files of one sample in a GDC download
_NUMBERED = re.compile(r"(?P<sample>.*?)[-_. ]?(?P<word>rep|replicate|aliquot)?[-_. ]?(?P<number>\d{1,2})", re.I)
_FAILED = 0.01  # of the median library


def tissue_of(sample: str, patient: str, stated: str = "") -> Tissue | None:
    """A sample's tissue: by its `stated` type, or else by its name. A TCGA barcode overrules a stated "tumour"."""
    if not stated:
        return tissue_named(sample, patient)
    tissue = tissue_named(stated)
    if tissue is None:
        raise InputError(f'the type "{stated}" is not known. Write "tumour", "normal" or "recurrence".')
    return tissue_named(sample) if tissue == "tumour" and BARCODE.search(sample) else tissue


def choose_samples(samples: pd.DataFrame, source: str = "The matrix") -> pd.Series:
    """The reason to exclude each sample, or "" for the one that is used for its patient.

    `samples` has `name`, `patient`, `tumour` (whether it is known to be one), `fixed`, `reads`, and any `reason` known
    so far. Among a patient's aliquots, one that was not fixed in formalin comes first, then the first vial, number or
    name. The one with most reads is taken only among libraries of the same name. Raises if a patient's samples are not
    known to be aliquots of one tumour.
    """
    reasons, reads = samples["reason"].copy(), samples["reads"]
    candidates = samples[reasons == ""]
    aliquots = [_aliquot(*pair) for pair in zip(candidates["name"], candidates["patient"], strict=True)]
    candidates = candidates.join(pd.DataFrame(aliquots, candidates.index, ["specimen", "number"]))
    candidates["failed"] = candidates["reads"] <= _FAILED * candidates["reads"].median()
    _refuse_doubt(candidates[candidates["patient"].duplicated(keep=False)], source)
    failed = candidates.index[candidates["failed"]]
    reasons[failed] = f"The library failed: it has under {_FAILED:.0%} of the median total"
    ranked = candidates.drop(failed).assign(name=samples["name"].str.replace(_LIBRARY, "", regex=True), reads=-reads)
    ranked = ranked.sort_values(["fixed", "number", "name", "reads"])
    reasons[ranked.index[ranked["patient"].duplicated()]] = "Another aliquot of this tumour was used"
    return reasons


def _aliquot(name: str, patient: str) -> tuple[str, int]:
    """The specimen that a name stands for, and the aliquot's place among its vials or numbered replicates."""
    if barcode := _WHOLE_BARCODE.fullmatch(name):
        return barcode[1], ord(barcode[2].upper() or "A")
    numbered = _NUMBERED.fullmatch(name)
    if numbered and (numbered["word"] or tissue_named(numbered["sample"], patient) == "tumour"):
        return numbered["sample"], int(numbered["number"])
    return name, 0


def _refuse_doubt(several: pd.DataFrame, source: str) -> None:
    doubtful = {patient: own["name"] for patient, own in several.groupby("patient") if _is_in_doubt(own)}
    if doubtful:
        patient, names = next(iter(doubtful.items()))
        more = f" The same holds for {counted(len(doubtful) - 1, 'other patient')}." if len(doubtful) > 1 else ""
        raise InputError(
            f'{source}: the patient "{patient}" has the samples {quoted(names, 4)}, and nothing says which is the '
            f"primary tumour to analyse.{more} In a table that `samples` names under [rna], with the columns sample "
            'and patient, list only the samples to use, or give the others the type "normal" or "recurrence".'
        )


def _is_in_doubt(own: pd.DataFrame) -> bool:
    """Quality may decide between known tumours. Any other sample may be normal tissue, however good it is."""
    if own["tumour"].all():
        own = own[~own["failed"]]
        own = own[own["fixed"] == own["fixed"].min()]
    return own["specimen"].nunique() > 1
