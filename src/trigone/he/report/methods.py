"""How the H&E biomarkers were measured, for the report."""

from collections.abc import Iterable

from trigone.core.text import counted
from trigone.he.composition import SQUARE_UM
from trigone.he.frozen import Encoding
from trigone.he.model import TissueModel


def methods_text(
    model: TissueModel | None,
    *,
    tissue_mask: bool,
    outlines: bool,
    maps: int,
    encodings: Iterable[Encoding],
    with_artefacts: int,
) -> list[str]:
    """How the H&E biomarkers were measured, for the report."""
    paragraphs = []
    if model:
        found = (
            "Tissue was told from glass and pen by its hue on a thumbnail" if tissue_mask else "Whole slides were used"
        )
        paragraphs.append(
            f"H&E slides were read in sRGB, with any embedded colour profile applied. {found}"
            f"{', except where an outline was drawn' * outlines}. Tiles of {model.tile_um:g} µm "
            f"({model.input_px} px), overlapping by half, were classified by the tissue model {model}."
        )
    if maps:
        paragraphs.append(f"For {maps:,} H&E slide(s), tissue maps made elsewhere were used as given.")
    paragraphs.append(
        "Each cell of a tissue map took its likeliest class. Biomarkers were computed from cell counts, overall and in "
        f"squares of about {SQUARE_UM} µm, pooled over each patient's slides. A biomarker that needs a class absent "
        "from the tissue model is missing."
    )
    for each in encodings:
        paragraphs.append(
            f"Up to {each.patching.count} patches of {each.patching.patch_um:g} µm with the highest tumour probability "
            f"were {'normalised by the method of Macenko and ' * each.patching.stain}encoded by {each.encoder.name}."
        )
    if with_artefacts:
        paragraphs.append(
            f"On {counted(with_artefacts, 'H&E slide')}, tiles that overlap a marked artefact were excluded."
        )
    return paragraphs
