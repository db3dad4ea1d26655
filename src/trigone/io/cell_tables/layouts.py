"""Recognising the columns of each program's cell table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from trigone.core.text import name_words

_IMAGE_WORDS = {"image", "img", "imageid", "sample", "roi", "field", "fov", "slide", "core", "spot", "library", "scene"}
_PATIENT_WORDS = {"patient", "subject", "case", "donor"}
_FILLER_WORDS = {"id", "name", "names", "number", "no", "nr", "num", "file", "location", "tag", "deidentified", "tma"}
_TYPES = "celltype|type|phenotype|cellphenotype|class|classification|cellclass|annotation|cluster"
_LONGEST_NAME = 200  # of a marker's column; a longer one is damage, on which the patterns would take minutes
_SHAPES = (
    r"(cell|nucleus)?(area|size|perimeter)(px|pixels|m|um)?2?|m..oraxis(length)?|axism..orlength|eccentricity|solidity"
    r"|extent|orientation|z(centroid)?|(column|row)centroid|unnamed\d+|(cell|object)?(id|no|number|label)|index|region|"
)


@dataclass(frozen=True)
class Layout:
    """Columns by their meaning. Positions are the mean of `x` and of `y`; `in_um` is None where no unit is stated."""

    program: str
    x: tuple[str, ...]
    y: tuple[str, ...]
    in_um: bool | None
    label: str | None = None
    area: str | None = None
    area_in_um: bool = False
    type: str | None = None
    compartment: str | None = None  # such as tumour or stroma
    images: tuple[str, ...] = ()  # together they tell one image from another
    patient: str | None = None
    intensities: Mapping[str, str] = field(default_factory=dict)  # the column, by marker
    calls: Mapping[str, str] = field(default_factory=dict)  # the column that says if a cell is positive, by marker
    others: tuple[str, ...] = ()  # only their values tell whether they hold positivity, intensities or neither

    @property
    def texts(self) -> list[str]:
        return list(dict.fromkeys(_present(self.type, self.compartment, self.patient, *self.images)))

    @property
    def columns(self) -> list[str]:
        numbers = [*self.x, *self.y, self.label, self.area, *self.intensities.values(), *self.calls.values()]
        return list(dict.fromkeys(_present(*self.texts, *numbers, *self.others)))


def _present(*columns: str | None) -> tuple[str, ...]:
    return tuple(column for column in columns if column)


@lru_cache(maxsize=2**16)
def header_key(name: str) -> str:
    """The letters and digits of a name. R's rewriting of a header, and the spelling of µ, make no difference to it."""
    return re.sub(r"[^a-z0-9]", "", name.casefold())


def layout_of(columns: Sequence[str]) -> Layout | None:
    """The layout of a table with these columns, or None if they do not include the cells' positions."""
    if not all(axis in "".join(columns).lower() for axis in "xy"):  # quick, for a row of 20,000 numbers
        return None
    return _qupath(columns) or _halo(columns) or _inform(columns) or _plain(columns)


def _find(columns: Sequence[str], pattern: str) -> str | None:
    """The column that fits the earliest of the alternatives in `pattern`, which has no groups."""
    return next((name for each in pattern.split("|") for name in columns if re.fullmatch(each, header_key(name))), None)


def _by_marker(columns: Sequence[str], *patterns: str) -> dict[str, str]:
    """Each marker's column under the earliest pattern that has it. A space in a pattern is any punctuation."""
    found: dict[str, str] = {}
    names = [name for name in columns if len(name) <= _LONGEST_NAME]
    for pattern in patterns:
        for name in names:
            if match := re.fullmatch(pattern.replace(" ", r"[\W_]+"), name, re.IGNORECASE):
                found.setdefault(without_dye(match[1]), name)
    return found


def without_dye(name: str) -> str:
    """The marker's name alone: "CD3" for "CD3 (Opal 570)", and for R's "CD3..Opal.570"."""
    return re.sub(r"(?<=.)(\s*\(|\.\.).*", "", name).strip()


def _naming(columns: Sequence[str], words: set[str]) -> tuple[str, ...]:
    """The columns whose names have one of `words`, and only words that are used to name images or patients."""
    allowed = _IMAGE_WORDS | _PATIENT_WORDS | _FILLER_WORDS
    found = []
    for name in columns:
        used = set(name_words(name))
        if used & words and used <= allowed:
            found.append(name)
    return tuple(found)


def _qupath(columns: Sequence[str]) -> Layout | None:
    x, y = (_find(columns, f"centroid{axis}u?m|centroid{axis}px") for axis in "xy")
    if not (x and y):
        return None
    area = _find(columns, "cellarea.*|nucleusarea.*|areau?m2|areapx2")
    in_um = not header_key(x).endswith("px")
    means = [each for part in ("Cell", "Nucleus") for each in (f"{part} (.+?) mean", f"(.+?) {part} Mean")]
    return Layout(
        "QuPath",
        (x,),
        (y,),
        in_um,
        area=area,
        area_in_um=in_um,
        type=_find(columns, "classification|class"),
        compartment=_find(columns, "parent"),
        images=_present(_find(columns, "image"), _find(columns, "tmacore")),
        intensities=_by_marker(columns, *means),
    )


def _halo(columns: Sequence[str]) -> Layout | None:
    box = _present(*(_find(columns, name) for name in ("xmin", "xmax", "ymin", "ymax")))
    if len(box) < 4:
        return None
    parts = (f"(.+?) {part} Intensity" for part in ("Cell", "Cytoplasm", "Nucleus"))
    return Layout(
        "HALO",
        box[:2],
        box[2:],
        False,
        label=_find(columns, "objectid"),
        area=_find(columns, "cellareau?m?2?|nucleusareau?m?2?"),
        area_in_um=True,
        compartment=_find(columns, "classifierlabel"),
        images=_naming(columns, _IMAGE_WORDS | _PATIENT_WORDS),
        patient=next(iter(_naming(columns, _PATIENT_WORDS)), None),
        intensities=_by_marker(columns, *parts),
        calls=_by_marker(columns, "(.+?) Positive Classification", "(.+?) Positive"),
    )


def _inform(columns: Sequence[str]) -> Layout | None:
    x, y = (_find(columns, f"cell{axis}position") for axis in "xy")
    if not (x and y):
        return None
    sized = _find(columns, ".*area.*pixels|.*area.*microns")
    in_um = header_key(sized).endswith("microns") if sized else None
    return Layout(
        "inForm",
        (x,),
        (y,),
        in_um,
        label=_find(columns, "cellid"),
        area=_find(columns, "entirecellarea.*pixels|entirecellarea.*microns|nucleusarea.*pixels|nucleusarea.*microns"),
        area_in_um=bool(in_um),
        type=_find(columns, "phenotype"),
        compartment=_find(columns, "tissuecategory"),
        images=_present(_find(columns, "annotationid"), _find(columns, "samplename")),
        intensities=_by_marker(columns, r"Entire Cell (.+?) Mean\b.*", r"Nucleus (.+?) Mean\b.*"),
        others=tuple(name for name in columns if re.fullmatch("phenotype.+", header_key(name))),
    )


def _plain(columns: Sequence[str]) -> Layout | None:
    """MCMICRO's table, or any table with positions whose other columns hold types, positivity or intensities."""
    names = "{0}um|{0}m|{0}microns?|{0}px|{0}pixels?|{0}|{0}centroid|centroid{0}|cell{0}|{0}position|pos{0}"
    x, y = (_find(columns, names.format(axis)) for axis in "xy")
    if not (x and y) or _find(columns, "startpush"):  # an IMC text export has a row for each pixel
        return None
    is_mcmicro = header_key(x) == "xcentroid"
    in_um = None
    if re.search("m(icrons?)?$", header_key(x)):
        in_um = True
    elif is_mcmicro or header_key(x).startswith("xp"):
        in_um = False
    area = _find(columns, "areau?m2|area|cellarea")
    kind = _find(columns, _TYPES)
    images = _naming(columns, _IMAGE_WORDS | _PATIENT_WORDS)
    positions = [name for name in columns for axis in "xy" if _find([name], names.format(axis))]
    return Layout(
        "MCMICRO" if is_mcmicro else "plain",
        (x,),
        (y,),
        in_um,
        label=_find(columns, "cellid|objectid"),
        area=area,
        area_in_um=bool(in_um or (area and header_key(area).endswith("m2"))),
        type=kind,
        compartment=_find(columns, "region|compartment|tissuecategory"),
        images=images,
        patient=next(iter(_naming(columns, _PATIENT_WORDS)), None),
        others=tuple(
            name
            for name in columns
            if name not in (*positions, kind, *images) and not re.fullmatch(_SHAPES, header_key(name))
        ),
    )
