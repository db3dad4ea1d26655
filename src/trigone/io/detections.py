"""Writing cells as QuPath detections. They are written in batches, since a slide can have a million."""

import json
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from trigone.core.arrays import Floats
from trigone.core.tissue_map import PixelFrame
from trigone.io.atomic import replacing


class Detections(NamedTuple):
    outlines_um: Floats  # with axes cell, corner, and x or y
    classes: Iterable[str]  # such as "CD3: CD8"
    measurements: pd.DataFrame


def write_detections(
    batches: Iterable[Detections], path: Path, frame: PixelFrame, colours: Mapping[str, tuple[int, int, int]]
) -> None:
    """Write GeoJSON, or if `path` ends in .zip an archive of it, which QuPath opens as it is."""
    classes = {name: json.dumps({"name": name, "color": colour}) for name, colour in colours.items()}
    with replacing(path) as draft, _stream(draft, path) as stream:
        stream.write(b'{"type":"FeatureCollection","features":[')
        for place, batch in enumerate(each for each in batches if len(each.outlines_um)):
            rings = np.concatenate([batch.outlines_um, batch.outlines_um[:, :1]], axis=1) / frame.mpp - frame.origin_px
            values = np.hstack([rings.reshape(len(rings), -1), np.nan_to_num(batch.measurements.to_numpy(float))])
            template = _template(rings.shape[1], batch.measurements.columns)
            features = (
                template % (*row, classes[name]) for row, name in zip(values.tolist(), batch.classes, strict=True)
            )
            separator = "," if place else ""
            stream.write((separator + ",\n".join(features)).encode())
        stream.write(b"]}\n")


def _template(corners: int, measurements: Iterable[str]) -> str:
    ring = ",".join(["[%.1f,%.1f]"] * corners)
    values = ",".join(json.dumps(name).replace("%", "%%") + ":%.5g" for name in measurements)
    return (
        '{"type":"Feature","geometry":{"type":"Polygon","coordinates":[[' + ring + "]]},"
        '"properties":{"objectType":"detection","measurements":{' + values + '},"classification":%s}}'
    )


@contextmanager
def _stream(draft: Path, path: Path) -> Iterator[IO[bytes]]:
    if path.suffix != ".zip":
        with draft.open("wb") as stream:
            yield stream
        return
    with (
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(path.stem, "w", force_zip64=True) as member,
    ):
        yield member
