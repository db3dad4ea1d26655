"""The mIF part of `trigone init`: finding multiplex images and cell tables, with their masks, outlines and panels."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import tomlkit

from trigone.core.errors import ImageError, InputError
from trigone.core.layout import IMAGES
from trigone.core.text import listed
from trigone.io.cell_tables.formats import is_cell_table
from trigone.io.geojson import geojson_stem
from trigone.io.multiplex.formats import SUFFIXES, open_multiplex
from trigone.io.multiplex.image import Multiplex
from trigone.mif.default_panel import MOST_TYPES, propose_sections
from trigone.mif.listing import ListedImage, list_image, list_table, name_of, remark_notes, stated_mpp, stem_of
from trigone.mif.markers import EPITHELIAL, NUCLEAR, marker_name, role_of
from trigone.mif.panel import Panel, read_panel
from trigone.modality.base import Draft

_MASK = re.compile(r"[-_. ](masks?|labels?|seg(mentation)?|nuclei|binary_seg_maps)$", re.IGNORECASE)
_INFORM = re.compile(r"_(component_data|cell_seg_data)$")
_INFORM_SUFFIXES = (".txt", ".tif", ".jpg", ".png")
_FINEST_MAP_UM = 4
_COLOURS = {"red", "green", "blue", "r", "g", "b"}


def draft_mif(folder: Path, files: Sequence[Path]) -> Draft:
    claimed: set[Path] = set()
    notes: list[str] = []
    found = _one_copy_each(list(_search(files, claimed, notes)), notes)
    if not found:
        return Draft(claimed=claimed, notes=notes)
    _add_companions(folder, found, files, claimed)
    tables = _add_panels(folder, found, files, claimed, notes)
    toml = "[mif]"
    names = {each.more["panel"] for each in found}
    if len(names) == 1:
        toml += f"\npanel = {tomlkit.string(names.pop()).as_string()}"
        for each in found:
            del each.more["panel"]
    toml += "\n# Fields and cores under 2 mm have no room for an invasive margin of 500 µm. For them, use:"
    toml += '\n# regions = ["tissue"]'
    if unsized := [each.path.name for each in found if not (each.sized or "mpp" in each.more)]:
        notes.append(
            f"The units of {listed(dict.fromkeys(unsized), 3)} are unknown. Give the pixel size in µm in the mpp "
            f"column of {IMAGES}; for a table whose positions are in µm, write 1."
        )
    notes += remark_notes(found)
    if any(len(each.available.types) == MOST_TYPES for each in found):
        notes.append(f"A drafted panel has at most {MOST_TYPES} of a table's cell types. Add any others that you need.")
    if programs := sorted({each.program for each in found} & {"steinbock", "CellProfiler"}):
        notes.append(f'If the tables of {listed(programs)} are of IMC, write "imc" as their modality in {IMAGES}.')
    for each in found:
        if each.path.suffix.lower() == ".gz":  # its default name would keep ".csv"
            each.more["image"] = name_of(each)
    rows = [{"path": each.path.relative_to(folder).as_posix(), "region": each.region, **each.more} for each in found]
    return Draft([{key: value for key, value in row.items() if value} for row in rows], claimed, toml, tables, notes)


def _search(files: Sequence[Path], claimed: set[Path], notes: list[str]) -> Iterator[ListedImage]:
    for path in files:
        try:
            if is_cell_table(path):
                claimed.add(path)
                if path.parent.name == "regionprops":  # steinbock's shapes of cells, which have no markers
                    continue
                own = list_table(path)
                if own[0].program == "steinbock" and (path.parent / "img").is_dir():
                    raise ImageError(f"{path.name} has the cells of the images in the folder img beside it.")
                yield from own
            elif path.suffix.lower() in SUFFIXES:
                with open_multiplex(path, region=None) as image:
                    if _is_fluorescence(image):
                        claimed.add(path)
                        if not _MASK.search(stem_of(path)):
                            yield from _with_markers(image)
        except ImageError as error:
            if path in claimed or path.suffix.lower() == ".qptiff":  # any other may be a slide for H&E's readers
                notes.append(f"Not listed: {error}")


def _with_markers(image: Multiplex) -> list[ListedImage]:
    if len(image.channels) == 1:
        raise ImageError(f"{image.path.name} has one channel. Save an image's channels in one file.")
    return list_image(image)


def _is_fluorescence(image: Multiplex) -> bool:
    """Whether an image is neither a photograph (even in three planes) nor a tissue map (coarse planes of floats)."""
    names = [marker_name(name) for name in image.channels]
    if image.is_colour:
        return False
    if NUCLEAR in map(role_of, names):
        return True
    named = [name for name in names if role_of(name) and name.casefold() not in _COLOURS]
    if image.dtype.kind == "f":
        return image.pixel_um[0] < _FINEST_MAP_UM if image.pixel_um else not named
    return bool(named) or image.dtype.itemsize > 1 or len(names) != 3


def _one_copy_each(found: list[ListedImage], notes: list[str]) -> list[ListedImage]:
    """Keep one table for each inForm field, which may be exported as an image, as a table and in a merged table."""
    images = {_INFORM.sub("", stem_of(each.path)): each for each in found if not each.available.is_table}
    kept: dict[object, ListedImage] = {}
    replaced = set()
    for each in sorted(found, key=lambda each: bool(each.region)):
        is_inform = each.available.is_table and bool(each.sample) and _INFORM.search(stem_of(each.path))
        field_name = re.sub(r"[.,]im3$", "", each.sample)
        kept.setdefault((field_name, each.available.markers) if is_inform else id(each), each)
        if is_inform and (image := images.get(field_name)):
            replaced.add(id(image))
            with open_multiplex(image.path) as opened:
                mpp = stated_mpp(opened)
            if mpp and not each.sized:
                each.more["mpp"] = f"{mpp:.6g}"
    listed_ids = set(map(id, kept.values())) - replaced
    if copies := [name_of(each) for each in found if id(each) not in listed_ids]:
        notes.append(f"Not listed, as a listed table has the same field: {listed(copies, 3)}.")
    return [each for each in found if id(each) in listed_ids]


def _add_companions(folder: Path, found: Sequence[ListedImage], files: Sequence[Path], claimed: set[Path]) -> None:
    """Give each image the annotations and label mask named after it. inForm's other exports are claimed, but unused."""
    outlines = {
        (path.parent, stem_of(path)): path for path in files if ".geojson" in path.name.lower() and geojson_stem(path)
    }
    elsewhere = {stem: path for (parent, stem), path in outlines.items() if parent.name.casefold() == "annotations"}
    masks = {(path.parent, _MASK.sub("", stem_of(path))): path for path in claimed if _MASK.search(stem_of(path))}
    for each in found:
        stem, parent = stem_of(each.path), each.path.parent
        name = name_of(each)
        mask = None if each.available.is_table or each.region else masks.get((parent, _INFORM.sub("", stem)))
        for column, path in {"annotations": outlines.get((parent, name), elsewhere.get(name)), "mask": mask}.items():
            if path:
                each.more[column] = path.relative_to(folder).as_posix()
    stems = [(each.path.parent, stem_of(each.path)) for each in found]
    fields = {(parent, _INFORM.sub("_", stem)) for parent, stem in stems if _INFORM.search(stem)}
    for parent in {parent for parent, _ in fields}:
        starts = tuple(start for own, start in fields if own == parent)
        exports = (path for path in files if path.parent == parent and path.suffix.lower() in _INFORM_SUFFIXES)
        claimed.update(path for path in exports if path.name.startswith(starts))


def _add_panels(
    folder: Path, found: Sequence[ListedImage], files: Sequence[Path], claimed: set[Path], notes: list[str]
) -> dict:
    """Name each image's panel: one of the user's that fits it, or else a draft. Returns the drafts, by file name."""
    user_panels: dict[Path, Panel] = {}
    for path in files:
        if re.search(r"(panel|markers).*\.(csv|tsv|xlsx)$", path.name.casefold()):
            with suppress(InputError):
                user_panels[path] = read_panel(path)
    rest = {}
    for place, each in enumerate(found):
        if own := _fitting_panel(each, user_panels):
            claimed.add(own)
            each.more["panel"] = own.relative_to(folder).as_posix()
        else:
            rest[str(place)] = each.available
    drafts: dict[str, Panel] = {}
    for key, (section, panel) in propose_sections(rest).items():
        name = f"mif_panel_{section}.csv" if section else "mif_panel.csv"
        drafts[name] = panel
        found[int(key)].more |= {"panel": name, "section": section}
    wanted = [EPITHELIAL] if all(each.available.is_table for each in found) else [NUCLEAR, EPITHELIAL]
    for name, panel in drafts.items():
        lacks = listed((role for role in wanted if not panel.having(role)), last="or")
        warning = f": none is {lacks}" if lacks else ""
        notes.append(f"Check the markers and their roles in {name}{warning}.")
    return {name: panel.table() for name, panel in drafts.items()}


def _fitting_panel(each: ListedImage, panels: dict[Path, Panel]) -> Path | None:
    """The panel in the nearest folder above the image whose markers the image has."""
    above = [path for path in panels if path.parent in each.path.parents]
    available = each.available
    for path in sorted(above, key=lambda path: -len(path.parts)):
        with suppress(ImageError):
            if panels[path].called and panels[path].locate("", available.channels, is_table=available.is_table):
                return path
    return None
