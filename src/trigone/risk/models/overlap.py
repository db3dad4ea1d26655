"""What `predict` found out about the patients' part in a model's training."""

from dataclasses import dataclass

# The ways of recognising a training patient, as they complete "Recognised by".
BY_RECORD = "this study's record of the training patients"
BY_COHORT = "the identifiers and outcomes of the whole development cohort"
BY_IMAGES = "the content of the image files"
BY_INPUTS = "the values of the inputs"
BY_SUMMARIES = "the range and spread of the whole cohort's inputs"
BY_EXTREMES = "the training patients' extreme values, which occur among the patients with folds in splits.csv"


@dataclass(frozen=True)
class Overlap:
    """The training patients who were recognised, and how far the others could be checked."""

    found: dict[str, str]  # how, by patient
    checked: tuple[str, ...]  # the ways that were tried
    unrecognisable: int | None  # the training patients who could be here unnoticed; None if the model has no digests
    unchecked: int = 0  # the validating patients who lack the images and inputs by which others were recognised
    namesakes: int = 0  # the patients who have a training patient's identifier, but evidently other data

    @property
    def is_complete(self) -> bool:
        return self.unrecognisable == 0 and not (self.unchecked or self.namesakes)
