"""Opening a slide with the reader for its format, and listing the files that make up a slide."""

from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from trigone.core import limits
from trigone.core.faults import TO_OME_TIFF, FileFault, reading, require_file
from trigone.io.folders import files_starting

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
    **dict.fromkeys((".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide"), _OTHER),
    **dict.fromkeys(PICTURE_SUFFIXES, ("picture.PictureSource",)),
    ".czi": ("czi.CziSource",),
    ".dcm": _DICOM,
    ".kfb": ("vendors.KfbSource",),
    ".sdpc": ("vendors.SdpcSource",),
}
SLIDE_SUFFIXES = tuple(_READERS)


def open_slide(path: str | Path, *, mpp: float | None = None) -> "Slide":
    """Open an H&E slide. Its pixel size is never guessed: a slide without a plausible one is refused.

    Parameters
    ----------
    path : str or Path
        A whole-slide image (such as SVS, NDPI, MRXS, CZI, OME-TIFF or DICOM), a folder with one DICOM series, or a
        plain picture (such as PNG or JPEG).
    mpp : float, optional
        The pixel size at full resolution, from 0.05 to 10 µm. It replaces the size that the file states, and is
        required if the file states none.

    Returns
    -------
    Slide
        The open slide, which is a context manager. It has `width_px`, `height_px` and `mpp` at full resolution, and
        `frame` (for `read_shapes`). `trigone.he.segment` takes it.

    Examples
    --------
    >>> from trigone import io
    >>> with io.open_slide("slide.svs") as slide:
    ...     width_mm = slide.width_px * slide.mpp / 1000
    """
    from trigone.io.slides.slide import Slide

    path = Path(path)
    slide_files(path)
    unreadable = "is damaged, cut short or not a slide ({}). Copy it again."
    if not (path.is_dir() or path.suffix.lower() in _READERS):
        unreadable = f"is in no format that Trigone reads ({{}}). {TO_OME_TIFF}"
    with reading(path.name, unreadable), ExitStack() as on_failure:
        source = _open_source(path)
        on_failure.callback(source.close)
        slide = Slide(path, source, mpp)
        on_failure.pop_all()
        return slide


def _open_source(path: Path) -> "Source":
    from trigone.io.slides.source import NotThisFormat

    readers = _DICOM if path.is_dir() else _READERS.get(path.suffix.lower(), _OTHER)
    for reader in readers:
        module, name = reader.split(".")
        try:
            return getattr(import_module(f"{__package__}.{module}"), name)(path)
        except NotThisFormat:
            continue
    raise FileFault("is damaged, or in no format that Trigone reads. Copy it again, or convert it to OME-TIFF.")


def slide_files(path: Path) -> list[Path]:
    """Every file whose content is part of the slide."""
    with reading(path.name):
        if not path.is_dir():
            require_file(path)
        suffix = path.suffix.lower()
        if path.is_dir() or suffix == ".dcm":
            from trigone.io.slides.dicom import series_files

            return series_files(path)
        if suffix == ".mrxs":
            parts = [file for file in path.with_suffix("").glob("*") if file.suffix.lower() in (".dat", ".ini")]
        elif suffix in (".vms", ".vmu"):
            with path.open(errors="replace") as stream:
                named = {line.partition("=")[2].strip() for line in stream.read(limits.MB).splitlines()}
            parts = [file for name in named - {""} for file in files_starting(path.parent, name) if file.name == name]
        else:
            parts = []
        return [path, *sorted(parts)]


def slide_stem(path: Path) -> str:
    """The file's name without its format's suffixes."""
    return path.resolve().name if path.is_dir() else path.stem.removesuffix(".ome").removesuffix(".OME")
