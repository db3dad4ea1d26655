"""The card of a nuclei or epithelium model that the user trained, in Markdown."""

from trigone.cells.model import CellConfig
from trigone.core.text import quoted
from trigone.render.markdown import text

NO_SCORES = "There are no scores, since no image was kept out of training. Holding one out needs at least three images."


def cell_card(config: CellConfig, *, training: str, scores: str) -> str:
    """`training` and `scores` are plain sentences."""
    if config.kind == "nuclei":
        what = "A small U-Net that finds nuclei in a nuclear stain, of any size and bit depth."
        limit = "After fine-tuning, it may do worse on kinds of image that were not among the outlined ones."
    else:
        what = f"A small network, averaged with a random forest, that finds epithelium from {quoted(config.channels)}."
        limit = (
            "It reads raw intensities, so it is valid only for the staining, exposure and bit depth of its training."
        )
    return f"""# Model of {config.kind}

{text(what)}

## Training

Trained on {text(config.trained_on)}. {text(training)}

## Scores

{text(scores)}

## Limits

- Research software, not a medical device.
- {limit} Check each image's overview.
- Images, not patients, are held out. If a patient has several images, the scores may be optimistic.
"""
