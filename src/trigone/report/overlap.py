"""What the report of `predict` says about the model's training patients. It claims only what was checked."""

from collections.abc import Iterator

from trigone.core.text import counted, listed
from trigone.risk.models.overlap import BY_EXTREMES, BY_IMAGES, BY_INPUTS, BY_RECORD, Overlap

_TRAITS = {BY_RECORD: "another identifier", BY_IMAGES: "other image files", BY_INPUTS: "changed inputs"}


def overlap_findings(overlap: Overlap, validating: bool) -> Iterator[str]:
    """For the Summary. `validating` says whether any patient is left to validate the model."""
    if overlap.found:
        certainty = "may have been" if BY_EXTREMES in overlap.checked else "was"
        yield f"The model {certainty} trained on {len(overlap.found):,} of these patients, who do not validate it."
    if validating and not overlap.is_complete:
        yield (
            "Trigone could not fully check whether the model was trained on the patients who validate it. "
            "The validation is external only if it was not."
        )


def overlap_methods(overlap: Overlap) -> Iterator[str]:
    """What was checked, what was found, and what could not be checked."""
    if overlap.checked:
        yield f"Trigone looked for the model's training patients by {'; by '.join(overlap.checked)}."
        yield f"It recognised {counted(len(overlap.found), 'patient') if overlap.found else 'none'}."
    if BY_RECORD in overlap.found.values():
        yield (
            "In the study that trained the model, a matching identifier is enough. If you have given those identifiers "
            "to different patients, predict these patients in a new folder."
        )
    if overlap.namesakes:
        yield (
            f"{counted(overlap.namesakes, 'patient')} had the identifier of a training patient of this study. Their "
            "outcomes and inputs agree with the record no more than by chance, so they were taken to be other people."
        )
    if overlap.unchecked:
        yield (
            f"{counted(overlap.unchecked, 'patient')} could not be compared with the training patients, for lack of "
            "an image and of precise inputs."
        )
    if overlap.unrecognisable is None:
        yield (
            "This model has no training.json, as is so for those frozen before release 0.5, so its training patients "
            "cannot be recognised one by one. Exclude any of them yourself."
        )
    elif overlap.unrecognisable:
        yield (
            f"{counted(overlap.unrecognisable, 'training patient')} had no image, and inputs too coarse to tell one "
            "patient from another, so cannot be recognised one by one. Exclude any of them yourself."
        )
    else:
        traits = [trait for way, trait in _TRAITS.items() if way in overlap.checked]
        if traits:
            yield f"It would miss a training patient who appears here with {listed(traits)}."
