"""One image's tissue, regions and buds, and the counts and sums that are pooled into its patient's features."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from trigone.core.arrays import Floats
from trigone.core.cell_table import positions_um
from trigone.mif.annotations import Drawn
from trigone.mif.buds import MOST_NUCLEI, Hotspot, Objects, hotspot
from trigone.mif.features import BUDS, CellClass, FeatureSet, Tally, pair_name
from trigone.mif.settings import FRONT_REGIONS, MifSettings
from trigone.spatial.fronts import front_regions, tumour_mass
from trigone.spatial.ripley import CrossK
from trigone.spatial.windows import areas_of, estimate_window, inside, pieces_of

EXCLUDED = "left out"  # the region of an excluded cell, as stored in users' cell tables
_JOINED_PROPORTION = 0.85
_SMALLEST_PIECE_UM2 = 2000  # a stray cell or two on the glass is not tissue


@dataclass(frozen=True)
class Section:
    areas: dict[str, shapely.Geometry]  # "tissue", without what is excluded, and the three regions
    tumour: shapely.Geometry
    regions: pd.Categorical  # of each cell
    in_bud: np.ndarray  # of each cell
    buds: pd.DataFrame  # with their regions
    hotspot: Hotspot
    sparse: bool  # whether the tissue is only roughly known, from few cells


def lay_out(xy_um: Floats, objects: Objects, drawn: Drawn, field: shapely.Geometry, settings: MifSettings) -> Section:
    """Find the tissue, regions and buds. The user's outlines are used within `field`, and the rest is estimated."""
    tissue, sparse = _tissue_of(xy_um, settings.tissue_gap_um) if drawn.tissue.is_empty else (drawn.tissue, False)
    tissue = areas_of(tissue.intersection(field))
    usable = areas_of(tissue.difference(drawn.excluded))
    tumour = drawn.tumour
    if tumour.is_empty:
        nests = xy_um[objects.cells_in(objects.table["nuclei"] > MOST_NUCLEI)]
        tumour = tumour_mass(nests[inside(usable, nests)], settings.tumour_gap_um, settings.front_um)
    zoned_tumour = shapely.Polygon() if settings.regions == ("tissue",) else tumour
    areas = {"tissue": usable} | front_regions(tissue, zoned_tumour, drawn.excluded, settings.front_um)
    is_bud = objects.small & ~objects.table["cut"] & inside(usable, positions_um(objects.table))
    buds = objects.table[is_bud].drop(columns="cut").sort_values(["y_um", "x_um"], ignore_index=True)
    buds["region"] = _regions(areas, positions_um(buds))
    return Section(
        areas=areas,
        tumour=areas_of(tumour.intersection(usable)),
        regions=_regions(areas, xy_um),
        in_bud=objects.cells_in(is_bud),
        buds=buds,
        hotspot=hotspot(positions_um(buds)),
        sparse=sparse,
    )


def _tissue_of(xy_um: Floats, gap_um: float) -> tuple[shapely.Geometry, bool]:
    """The tissue's area, and whether its cells were so sparse that gaps wider than `gap_um` had to be closed."""
    for widening in (1, 2, 4, 8):
        pieces = pieces_of(estimate_window(xy_um, gap_um * widening))
        tissue = shapely.MultiPolygon([piece for piece in pieces if piece.area >= _SMALLEST_PIECE_UM2])
        if inside(tissue, xy_um).sum() >= _JOINED_PROPORTION * len(xy_um):
            break
    return tissue, widening > 1


def _regions(areas: dict[str, shapely.Geometry], xy_um: Floats) -> pd.Categorical:
    codes = np.select([inside(areas[name], xy_um) for name in (*FRONT_REGIONS, "tissue")], range(4), 4)
    return pd.Categorical.from_codes(codes, [*FRONT_REGIONS, "tissue", EXCLUDED])


def tally(section: Section, xy_um: Floats, calls: pd.DataFrame, features: FeatureSet, settings: MifSettings) -> Tally:
    def members(kind: CellClass) -> tuple[Floats, pd.Series]:
        if kind.marker == BUDS:
            return positions_um(section.buds), section.buds["region"].value_counts()
        chosen = kind.members(calls)
        return xy_um[chosen], section.regions[chosen].value_counts()

    kinds = {*features.classes, *(kind for pair in features.pairs for kind in pair)}
    points, counts = {}, {}
    for kind in kinds:
        points[kind], by_region = members(kind)
        counts[kind] = {**by_region, "tissue": by_region.drop(EXCLUDED).sum()}
    window = section.areas["tissue"]
    missing = np.full(len(features.radii_um), np.nan)
    cross_k = CrossK(window, features.radii_um, settings.correction) if window.area else lambda *_: missing
    return {
        "area_mm2": {name: area.area / 1e6 for name, area in section.areas.items()},
        "counts": {name: {kind.name: int(counts[kind][name]) for kind in features.classes} for name in section.areas},
        "k_um2": {pair_name(a, b): cross_k(points[a], points[b]).tolist() for a, b in features.pairs},
        "centres": {pair_name(a, b): int(counts[a]["tissue"]) for a, b in features.pairs},
        "hotspot": section.hotspot.buds,
    }
