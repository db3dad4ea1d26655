"""What a risk model asks of a modality. This is all that a modality knows of the study's models."""

from dataclasses import dataclass

# The forms of an input. They are stored in the keys of fits, so never change.
TABLE, TISSUE_MAPS, PATCH_FEATURES, PIXELS = "table", "maps", "bags", "images"


@dataclass(frozen=True)
class PatchRequest:
    """Up to `count` patches of each slide, each `patch_um` wide, described by `encoder`."""

    encoder: str
    count: int
    patch_um: float
    stain: bool  # whether they are normalised first


@dataclass(frozen=True)
class Request:
    """One input of one model. `source` is a modality, or else the clinical table, `[features]` or another model."""

    source: str
    form: str = TABLE
    optional: bool = False  # whether a patient can be scored without it
    patches: PatchRequest | None = None

    @property
    def key(self) -> str:
        """Where `Measurements.network_inputs` has the files. Frozen models store its digest, so it never changes."""
        if not self.patches:
            return self.form
        return f"{self.form} {self.patches.encoder} {self.patches.count} {self.patches.patch_um} {self.patches.stain}"
