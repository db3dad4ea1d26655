"""Which reader opens which file, and which files make up a slide."""

import logging
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from trigone.core.errors import ImageError, cause

if TYPE_CHECKING:
    from trigone.io.slides.slide import Slide
    from trigone.io.slides.source import Source

# Readers are named as text, so that listing a slide's files loads none of their libraries.
_TIFF = ("tiff.TiffSource", "vendors.OpenSlideSource")
_DICOM = ("dicom.DicomSource",)
_OTHER = ("vendors.OpenSlideSource", "tiff.TiffSource")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
_READERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((".svs", ".tif", ".tiff", ".btf", ".tf8"), _TIFF),
    **dict.fromkeys((".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide", ".czi"), _OTHER),
    **dict.fromkeys(PICTURE_SUFFIXES, ("picture.PictureSource",)),
    ".dcm": _DICOM,
    ".kfb": ("vendors.KfbSource",),
    ".sdpc": ("vendors.SdpcSource",),
}
SLIDE_SUFFIXES = tuple(_READERS)

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # what matters in a damaged file becomes an error


def open_slide(path: str | Path, *, mpp: float | None = None) -> "Slide":
    """Open a slide, as a context manager. `mpp` (µm a pixel) replaces the pixel size that the file states."""
    from trigone.io.slides.slide import Slide

    path = Path(path)
    slide_files(path)
    try:
        with ExitStack() as on_failure:
            source = _open_source(path)
            on_failure.callback(source.close)
            slide = Slide(path, source, mpp)
            on_failure.pop_all()
            return slide
    except ImageError as error:
        raise ImageError(f"{path.name} {error}") from error
    except MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise ImageError(
            f"{path.name} is damaged, cut short or not a slide ({cause(error)}). Copy it again."
        ) from error


def _open_source(path: Path) -> "Source":
    from trigone.io.slides.source import NotThisFormat

    for reader in _DICOM if path.is_dir() else _READERS.get(path.suffix.lower(), _OTHER):
        module, name = reader.split(".")
        try:
            return getattr(import_module(f"{__package__}.{module}"), name)(path)
        except NotThisFormat:
            continue
    raise ImageError("is damaged, or in no format that Trigone reads. Copy it again, or convert it to OME-TIFF.")


def slide_files(path: Path) -> list[Path]:
    """Every file whose content is part of the slide."""
    if not (path.is_file() or path.is_dir()):
        raise ImageError(f"{path.name} is missing, or is not a file. Correct its path.")
    suffix = path.suffix.lower()
    if path.is_dir() or suffix == ".dcm":
        from trigone.io.slides.dicom import series_files

        try:
            return series_files(path)
        except ImageError as error:
            raise ImageError(f"{path.name} {error}") from error
    if suffix == ".mrxs":
        return [
            path,
            *sorted(file for file in path.with_suffix("").glob("*") if file.suffix.lower() in (".dat", ".ini")),
        ]
    if suffix in (".vms", ".vmu"):
        named = {line.partition("=")[2].strip() for line in path.read_text(errors="replace").splitlines()}
        return [path, *sorted(file for file in path.parent.iterdir() if file.name in named)]
    return [path]


def slide_stem(path: Path) -> str:
    """The file's name without its format's suffixes."""
    return path.resolve().name if path.is_dir() else path.stem.removesuffix(".ome").removesuffix(".OME")
